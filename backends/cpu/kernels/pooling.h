#pragma once

#include <weft/backends/cpu/kernels/sliding.h>

// Pooling in f32, as core/ir/op.h defines it. The results are the same bits at any thread count.
namespace weft::detail::cpu {

/// Every window covers at least one pixel of x.
struct Pooling {
  Sliding sliding;
  int64_t channels = 0;
};

void max_pool_forward(const Pooling& pooling, const float* x, float* y);
void max_pool_backward(const Pooling& pooling, const float* g, const float* x, float* dx);

void avg_pool_forward(const Pooling& pooling, const float* x, float* y);
void avg_pool_backward(const Pooling& pooling, const float* g, float* dx);

}  // namespace weft::detail::cpu
