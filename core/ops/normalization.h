#pragma once

#include <weft/core/tensor.h>

#include <optional>

// Both work along the last axis, in at least f32, and return the dtype of `x`.
// `weight` and `bias` have the size of that axis, or are left undefined.
namespace weft {

/// (x - mean(x)) / sqrt(var(x) + eps) * weight + bias.
Tensor layer_norm(const Tensor& x, const Tensor& weight = {}, const Tensor& bias = {}, double eps = 1e-5);

/// x / sqrt(mean(x * x) + eps) * weight. As in PyTorch, `eps` defaults to the machine epsilon of f32, or of
/// f64 for f64 input.
Tensor rms_norm(const Tensor& x, const Tensor& weight = {}, std::optional<double> eps = {});

}  // namespace weft
