#pragma once

#include <weft/core/tensor.h>

// Both work along the last axis, in at least f32, and return the dtype of `x`.
// `weight` and `bias` have the size of that axis, or are left undefined.
namespace weft {

/// (x - mean(x)) / sqrt(var(x) + eps) * weight + bias.
Tensor layer_norm(const Tensor& x, const Tensor& weight = {}, const Tensor& bias = {}, double eps = 1e-5);

/// x / sqrt(mean(x * x) + eps) * weight.
Tensor rms_norm(const Tensor& x, const Tensor& weight = {}, double eps = 1e-6);

}  // namespace weft
