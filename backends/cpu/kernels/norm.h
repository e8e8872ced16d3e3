#pragma once

#include <weft/backends/cpu/kernels/rows.h>

namespace weft::detail::cpu {

/// y = (x - mean) / sqrt(mean((x - mean)²) + eps) * weight + bias, along each row.
struct Norm {
  Rows rows;
  bool centered = true;  ///< Layer norm. RMS norm takes the mean to be 0.
  float eps = 0;
};

/// `weight` and `bias` are [width]; either may be null.
void norm_forward(const Norm& norm, const float* x, const float* weight, const float* bias, float* y);

/// `weight` may be null, and so may each result that is not wanted.
void norm_backward(const Norm& norm, const float* g, const float* x, const float* weight, float* dx,
                   float* dweight, float* dbias);

}  // namespace weft::detail::cpu
