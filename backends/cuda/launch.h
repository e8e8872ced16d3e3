#pragma once

#include <weft/backends/cuda/gpu.h>
#include <weft/backends/cuda/kernels.h>
#include <weft/core/device.h>
#include <weft/graph/compiler/program.h>

#include <cstddef>
#include <functional>
#include <span>

namespace weft::detail::cuda {

/// Of every allocation and workspace, in bytes.
inline constexpr int64_t kAllocationAlignment = 256;
/// The widest load, in bytes. Kernels ask for no more alignment than this.
inline constexpr int64_t kVectorBytes = 16;

constexpr int64_t aligned_size(int64_t bytes) {
  return divide_up(bytes, kAllocationAlignment) * kAllocationAlignment;
}

/// What a launch is given each time. The GPU's lock is held.
struct Call {
  Stream stream;
  /// The device address of each of the step's views: its inputs and then its outputs.
  std::span<std::byte* const> operands;
  std::byte* workspace;

  template <class T = void>
  T* at(size_t position) const {
    return reinterpret_cast<T*>(operands[position]);
  }
};

/// A step with all its choices made.
struct Launch {
  /// Queues the work. Empty if there is none.
  std::function<void(const Call&)> queue;
  int64_t workspace_bytes = 0;
  /// False if it waits for the device, or does anything else that a CUDA graph cannot record.
  bool is_capturable = true;
};

/// What steps are prepared for. The GPU's lock is held.
struct Target {
  Gpu& gpu;
  KernelBatch& kernels;
  CudaOptions options;
  /// By buffer: the power of two, up to `kVectorBytes`, that its address will be a multiple of.
  std::vector<int64_t> alignments;

  /// The same of the view's first element.
  int64_t alignment_of(const View& view) const;
};

/// Whether this composite has a kernel here.
bool claims(const OpDef& op, TypeSpan inputs);

/// Whether the kernel for `op` can read input `position` with these strides. All can read dense views.
bool accepts(const OpDef& op, size_t position, const View& view);

Launch prepare(const Step& step, const Target& target);

}  // namespace weft::detail::cuda
