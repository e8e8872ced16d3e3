#pragma once

#include <weft/backends/cpu/kernels/rows.h>

namespace weft::detail::cpu {

/// A row that is all -inf gives NaN.
void softmax_forward(Rows rows, const float* x, float* y);
void log_softmax_forward(Rows rows, const float* x, float* y);

/// `y` is the forward pass's result and `g` its cotangent.
void softmax_backward(Rows rows, const float* g, const float* y, float* dx);
void log_softmax_backward(Rows rows, const float* g, const float* y, float* dx);

}  // namespace weft::detail::cpu
