#pragma once

#include <weft/backends/cpu/kernels/rows.h>

namespace weft::detail::cpu {

/// y = (x - mean) / sqrt(variance + eps) * weight + bias, with each column's own mean and biased variance.
/// All but x and y are [width]. The results are the same bits at any thread count.
struct BatchNorm {
  Rows rows;
  bool relu = false;  ///< Applied to y.
  float eps = 0;
  const float* weight = nullptr;
  const float* bias = nullptr;
};

void batch_norm_forward(const BatchNorm& norm, const float* x, float* y, float* mean, float* variance);

struct BatchNormGradients {
  float* x;  ///< May be the same memory as `g` or as x.
  float* weight;
  float* bias;
};
void batch_norm_backward(const BatchNorm& norm, const float* g, const float* x, const float* mean,
                         const float* variance, const BatchNormGradients& gradients);

}  // namespace weft::detail::cpu
