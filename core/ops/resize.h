#pragma once

#include <weft/core/ops/window.h>
#include <weft/core/tensor.h>

// Both give `x` [batch, size..., channels] a new size, as PyTorch's `interpolate` does, with no antialiasing.
namespace weft {

/// Position i of the result is position floor(i * old size / new size) of `x`, which may have any dtype.
Tensor resize_nearest(const Tensor& x, const PerAxis& size);

struct ResizeOptions {
  /// Whether the centres of the first and last elements line up, instead of their outer edges.
  bool align_corners = false;
};

/// Linear along each spatial axis, so linear, bilinear or trilinear. Integers give f32.
Tensor resize_bilinear(const Tensor& x, const PerAxis& size, const ResizeOptions& options = {});

}  // namespace weft
