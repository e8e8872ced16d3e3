#pragma once

#include <weft/backends/cpu/kernels/sliding.h>
#include <weft/core/dtype.h>

#include <cstddef>
#include <cstdint>
#include <functional>

namespace weft::detail::cpu {

/// One of the three ops of the convolution from x [batch, size..., in] to y [batch, places..., out], with the
/// weight [out, in / groups, window...].
struct Convolution {
  enum class Pass : uint8_t { forward, data_gradient, weight_gradient };

  Pass pass = Pass::forward;
  DType dtype = DType::f32;
  Sliding sliding;
  int64_t in = 0;
  int64_t out = 0;
  int64_t groups = 1;

  int64_t x_elements() const { return sliding.batch * sliding.pixels() * in; }
  int64_t y_elements() const { return sliding.batch * sliding.places() * out; }
  int64_t weight_elements() const { return out * (in / groups) * sliding.taps(); }

  /// The same by their parts in this pass, as `ConvolutionOperands` names them.
  int64_t first_elements() const { return pass == Pass::forward ? x_elements() : y_elements(); }
  int64_t second_elements() const { return pass == Pass::weight_gradient ? x_elements() : weight_elements(); }
  int64_t result_elements() const {
    if (pass == Pass::weight_gradient) return weight_elements();
    return pass == Pass::forward ? y_elements() : x_elements();
  }
  int64_t bias_elements() const { return pass == Pass::forward ? out : in; }
};

/// Dense arrays, in the op's order. The result overlaps none of the others.
struct ConvolutionOperands {
  const void* first = nullptr;
  const void* second = nullptr;
  const void* bias = nullptr;  ///< May be null.
  void* result = nullptr;
  std::byte* workspace = nullptr;  ///< Starts on a cache line.
};

/// A convolution with all its choices made. Threads may run it at once, each with a workspace of its own.
struct ConvolutionKernel {
  int64_t workspace_bytes = 0;
  std::function<void(const ConvolutionOperands&)> run;
};

/// The most workspace that a kernel takes, besides copies of its weight. In bf16 and f16 that holds while the
/// rows under one window fit.
inline constexpr int64_t kWorkspaceLimit = int64_t{64} << 20;

/// Chooses by the sizes and the instruction set, and times nothing. The same arguments give the same kernel,
/// whose results are the same bits on every run and at any thread count.
ConvolutionKernel choose_kernel(const Convolution& conv, bool has_bias);

}  // namespace weft::detail::cpu
