#include <weft/backends/cpu/isa.h>
#include <weft/backends/cpu/kernels/softmax.h>
#include <weft/backends/cpu/threads.h>

#include <cmath>

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "weft/backends/cpu/kernels/softmax.cpp"
#include <hwy/foreach_target.h>
#include <weft/backends/cpu/kernels/rows-inl.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace weft::detail::cpu::HWY_NAMESPACE {

void softmax_row(int64_t width, const float* x, float* y) {
  scale_row(y, width, 1 / sum_of_exps(x, width, row_max(x, width), y));
}

void log_softmax_row(int64_t width, const float* x, float* y) {
  const float largest = row_max(x, width);
  const float log_sum = std::log(sum_of_exps(x, width, largest, nullptr));
  for_each_vector(width, [&](int64_t i, auto lanes) WEFT_INLINE_LAMBDA {
    // In this order: a large maximum would swallow the logarithm if they were added first.
    lanes.store(lanes.load(x + i) - splat(largest) - splat(log_sum), y + i);
  });
}

void softmax_backward_row(int64_t width, const float* g, const float* y, float* dx) {
  const Floats expected = splat(row_dot(g, y, width));
  for_each_vector(width, [&](int64_t i, auto lanes) WEFT_INLINE_LAMBDA {
    lanes.store(lanes.load(y + i) * (lanes.load(g + i) - expected), dx + i);
  });
}

void log_softmax_backward_row(int64_t width, const float* g, const float* y, float* dx) {
  const float total =
      row_sum(width, [&](int64_t i, auto lanes) WEFT_INLINE_LAMBDA { return lanes.load(g + i); });
  for_each_vector(width, [&](int64_t i, auto lanes) WEFT_INLINE_LAMBDA {
    lanes.store(hn::NegMulAdd(exp_shifted(lanes.load(y + i)), splat(total), lanes.load(g + i)), dx + i);
  });
}

}  // namespace weft::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::detail::cpu {

HWY_EXPORT(softmax_row);
HWY_EXPORT(log_softmax_row);
HWY_EXPORT(softmax_backward_row);
HWY_EXPORT(log_softmax_backward_row);

namespace {

template <class... Arrays>
void for_each_row(Rows rows, void (*kernel)(int64_t, Arrays*...), Arrays*... arrays) {
  parallel_for_ranges(rows.count, rows.per_task(), [&](int64_t first, int64_t last) {
    for (int64_t row = first; row < last; ++row) kernel(rows.width, arrays + row * rows.width...);
  });
}

}  // namespace

void softmax_forward(Rows rows, const float* x, float* y) {
  for_each_row(rows, WEFT_DISPATCH(softmax_row), x, y);
}

void log_softmax_forward(Rows rows, const float* x, float* y) {
  for_each_row(rows, WEFT_DISPATCH(log_softmax_row), x, y);
}

void softmax_backward(Rows rows, const float* g, const float* y, float* dx) {
  for_each_row(rows, WEFT_DISPATCH(softmax_backward_row), g, y, dx);
}

void log_softmax_backward(Rows rows, const float* g, const float* y, float* dx) {
  for_each_row(rows, WEFT_DISPATCH(log_softmax_backward_row), g, y, dx);
}

}  // namespace weft::detail::cpu
#endif
