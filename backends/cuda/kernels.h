#pragma once

#include <weft/backends/cuda/gpu.h>
#include <weft/core/dtype.h>
#include <weft/core/text.h>

#include <span>
#include <string>
#include <string_view>
#include <vector>

// A kernel is a struct whose fields, of 8 bytes each, are its arguments, and whose `run()` each thread calls.
// A batch is the text of device/*.cuh, and then for each kernel:
//
//   namespace NAME_code { CODE }
//   extern "C" __global__ void __launch_bounds__(256) NAME(const NAME_code::Kernel kernel) { kernel.run(); }
namespace weft::detail::cuda {

/// Every block has this many threads, along x.
inline constexpr int64_t kBlockThreads = 256;
inline constexpr int64_t kWarpThreads = 32;

constexpr int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

/// In blocks.
struct Grid {
  int64_t x = 1;
  int64_t y = 1;

  /// A thread for each item.
  static Grid covering(int64_t items) { return {divide_up(items, kBlockThreads)}; }
};

struct KernelSource {
  /// What profilers call it: letters, digits and underscores.
  std::string label;
  /// Defines the type `Kernel`.
  std::string code;
};

/// The type that device code stores `dtype` as.
std::string device_type(DType dtype);

/// One of the kernels in device/*.cuh, with these template arguments.
template <class... Arguments>
KernelSource instance_of(std::string_view name, const Arguments&... arguments) {
  const std::vector<std::string> texts{concat(arguments)...};
  const std::string list = texts.empty() ? "" : concat('<', join(texts), '>');
  return {std::string(name), concat("using Kernel = ", name, list, ";\n")};
}

class DeviceKernel {
 public:
  /// Does nothing for an empty grid.
  void launch(Stream stream, Grid grid, std::span<const int64_t> arguments) const;

 private:
  friend class KernelBatch;

  std::string name_;
  std::string code_;  // until it is compiled
  const void* function_ = nullptr;
};

/// The kernels that one program needs. Those that neither this process nor the disk cache has are compiled
/// together. Needs the GPU's lock throughout.
class KernelBatch {
 public:
  explicit KernelBatch(Gpu& gpu) : gpu_(gpu) {}

  /// It can be launched once `compile` has returned, and lasts as long as the process.
  /// It does not compile unless it has `field_count` fields.
  const DeviceKernel& request(const KernelSource& source, size_t field_count);
  void compile();

 private:
  Gpu& gpu_;
  std::vector<DeviceKernel*> missing_;
};

}  // namespace weft::detail::cuda
