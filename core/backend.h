#pragma once

#include <weft/core/buffer.h>
#include <weft/core/device.h>
#include <weft/core/ir/graph.h>

#include <memory>
#include <span>
#include <string>
#include <vector>

namespace weft::detail {

/// One of the buffers that a call needs.
struct MemoryUse {
  int64_t bytes = 0;
  /// Such as "f32[2, 64, 64, 8] from conv".
  std::string description;
};

/// A graph made ready to run. It is immutable, so threads may run it at once, each with its own arena.
class Executable {
 public:
  virtual ~Executable() = default;

  /// `addresses` holds the graph's inputs and then its outputs; `arena` holds `arena_bytes()`.
  /// It may return once the work is queued: the back end runs work, copies and reuse of memory in order.
  /// Throws `ValueError` only while every donated input is still intact.
  /// Passes each kernel through the `KernelLog`, if there is one.
  virtual void run(std::span<void* const> addresses, void* arena) const = 0;
  virtual int64_t arena_bytes() const = 0;
  /// The largest parts of the arena, largest first.
  virtual std::vector<MemoryUse> largest_buffers() const { return {}; }
  virtual int64_t kernel_count() const = 0;
  /// The steps that `run` takes and the memory that they use.
  virtual std::string describe() const = 0;
  /// The same in Graphviz's language.
  virtual std::string draw() const = 0;
};

/// The caller may give `output` the address of `input`, which has the same type, or an address of its own.
struct Donation {
  int32_t input = 0;
  int32_t output = 0;
  bool operator==(const Donation&) const = default;
};

struct CompileOptions {
  std::vector<Donation> donations;
  /// False gives every op a kernel and memory of its own.
  bool optimize = true;
  bool operator==(const CompileOptions&) const = default;
};

/// All that the rest of Weft knows of a device.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::shared_ptr<Buffer> allocate(int64_t bytes) = 0;
  virtual void upload(const void* host, void* device, int64_t bytes) = 0;
  virtual void download(const void* device, void* host, int64_t bytes) = 0;
  /// Returns when all queued work has finished.
  virtual void synchronize() {}
  /// The most memory that this process could have on the device.
  virtual int64_t memory_bytes() const = 0;

  /// The host threads that it computes on.
  virtual int thread_count() const { return 1; }
  virtual void set_thread_count(int /*count*/) {}

  /// Rewrites `graph` in the ops that this back end has kernels for.
  virtual Closure lower(const Graph& graph) = 0;
  /// The executable keeps the captures of `lowered`: its callers pass only the other inputs.
  virtual std::shared_ptr<const Executable> compile(const Closure& lowered,
                                                    const CompileOptions& options) = 0;
};

/// A back end whose tensors lie in ordinary memory.
class HostBackend : public Backend {
 public:
  std::shared_ptr<Buffer> allocate(int64_t bytes) final;
  void upload(const void* host, void* device, int64_t bytes) final;
  void download(const void* device, void* host, int64_t bytes) final;
  int64_t memory_bytes() const final;
};

/// Changes whenever a setting that executables depend on does, so that caches can tell which are stale.
uint32_t settings_version();

/// Whether the user has set the CPU's thread count, by a call or in the environment.
bool is_thread_count_chosen();

/// Throws if this build or machine lacks the device. Defined in backends/: the one call that points up.
Backend& backend_of(Device device);

}  // namespace weft::detail
