#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>

namespace weft {

/// Where a tensor lives and which back end computes with it.
class Device {
 public:
  /// Which back end.
  enum class Kind : uint8_t { cpu, reference, cuda };

  /// The host's processor, with fused and generated kernels on `thread_count()` threads.
  static constexpr Device cpu() { return {Kind::cpu, 0}; }
  /// Plain loops on one core, with nothing fused: slow, and what the other back ends are checked against.
  static constexpr Device reference() { return {Kind::reference, 0}; }
  /// An NVIDIA GPU, numbered as CUDA numbers them.
  static constexpr Device cuda(int index = 0) { return {Kind::cuda, index}; }

  constexpr Kind kind() const { return kind_; }
  /// Which GPU; 0 for the others.
  constexpr int index() const { return index_; }
  bool operator==(const Device&) const = default;

 private:
  constexpr Device(Kind kind, int index) : kind_(kind), index_(index) {}

  Kind kind_;
  int index_;
};

/// The name that `parse_device` reads.
std::string to_string(Device device);
std::ostream& operator<<(std::ostream& stream, Device device);

/// The device named "cpu", "reference", "cuda" or "cuda:1".
Device parse_device(std::string_view name);

/// Whether this build and this machine have the device. Using one that is missing throws, and says why.
bool is_available(Device device);

/// Where this thread makes new tensors: the CPU, unless a `DeviceScope` says otherwise.
Device default_device();

/// Sets this thread's default device until it is destroyed.
class DeviceScope {
 public:
  [[nodiscard]] explicit DeviceScope(Device device);
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope();

 private:
  Device previous_;
};

/// Waits for the work queued on `device`. Reading a tensor waits by itself, so this is for timing.
void synchronize(Device device = default_device());

/// What `set_cuda_options` takes.
struct CudaOptions {
  /// Lets f32 products and convolutions round their operands to TF32's 10 bits, which is several times
  /// faster.
  bool tf32 = false;
  /// Every run of a program on one kind of GPU gives the same bits.
  bool deterministic = false;
  /// The most scratch memory that one convolution may use.
  int64_t workspace_bytes = int64_t{1} << 30;
  /// Times cuDNN's engines for each new convolution instead of trusting its heuristics, and saves the winner
  /// for later processes.
  bool tune = false;

  bool operator==(const CudaOptions&) const = default;
};

/// They hold for all threads. Changing them makes compiled functions compile again.
CudaOptions cuda_options();
void set_cuda_options(const CudaOptions& options);

/// How many threads the CPU back end uses: one per core in the process's affinity mask, unless
/// `WEFT_NUM_THREADS` or `set_thread_count` says otherwise.
int thread_count();
void set_thread_count(int count);

}  // namespace weft
