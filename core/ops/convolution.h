#pragma once

#include <weft/core/ops/window.h>
#include <weft/core/tensor.h>

// Inputs and results are [batch, size..., channels], with 1 to 3 sizes. Weights have PyTorch's layouts.
// bf16 and f16 accumulate in f32.
namespace weft {

struct ConvOptions {
  /// How far the window moves between results.
  PerAxis stride = 1;
  /// Zeros around the input.
  Padding padding = 0;
  /// How far apart the window's elements lie.
  PerAxis dilation = 1;
  /// The channels are cut into this many parts, each convolved by itself.
  int64_t groups = 1;

  bool operator==(const ConvOptions&) const = default;
};

/// Slides `weight` [out, in / groups, window...] over `x`, without flipping it, and adds `bias` [out].
Tensor conv(const Tensor& x, const Tensor& weight, const Tensor& bias = {}, const ConvOptions& options = {});

/// Those of the convolution whose transpose this is, so `padding` shrinks the result. With
/// `Padding::same()`, the result is `stride` times the input's size.
struct ConvTransposeOptions {
  PerAxis stride = 1;
  Padding padding = 0;
  /// Added to the result's size, to choose among the sizes that a strided convolution maps to the input's.
  PerAxis output_padding = 0;
  PerAxis dilation = 1;
  int64_t groups = 1;

  bool operator==(const ConvTransposeOptions&) const = default;
};

/// The adjoint of `conv`: each element of `x` adds its multiple of `weight` [in, out / groups, window...] to
/// a window of the result. `bias` is [out].
Tensor conv_transpose(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                      const ConvTransposeOptions& options = {});

}  // namespace weft
