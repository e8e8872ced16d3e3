#include <weft/backends/cpu/isa.h>
#include <weft/backends/cpu/kernels/cross_entropy.h>
#include <weft/backends/cpu/threads.h>

#include <algorithm>
#include <cmath>

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "weft/backends/cpu/kernels/cross_entropy.cpp"
#include <hwy/foreach_target.h>
#include <weft/backends/cpu/kernels/rows-inl.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace weft::detail::cpu::HWY_NAMESPACE {

void loss_row(const CrossEntropy& entropy, const float* logits, int64_t label, float& loss, float& lse) {
  const int64_t width = entropy.rows.width;
  const float largest = row_max(logits, width);
  const float log_sum = std::log(sum_of_exps(logits, width, largest, nullptr));
  // Distances below the maximum keep their precision when every logit is large.
  float distance = largest - logits[label];
  if (entropy.smoothing != 0) {
    const float total = row_sum(width, [&](int64_t i, auto lanes) WEFT_INLINE_LAMBDA {
      return splat(largest) - lanes.load(logits + i);
    });
    distance = (1 - entropy.smoothing) * distance + entropy.smoothing * total / static_cast<float>(width);
  }
  loss = distance + log_sum;
  lse = largest + log_sum;
}

void gradient_row(const CrossEntropy& entropy, float g, const float* logits, int64_t label, float lse,
                  float* dlogits) {
  const Floats uniform = splat(g * entropy.smoothing / static_cast<float>(entropy.rows.width));
  for_each_vector(entropy.rows.width, [&](int64_t i, auto lanes) WEFT_INLINE_LAMBDA {
    const Floats probability = exp_shifted(lanes.load(logits + i) - splat(lse));
    lanes.store(hn::MulSub(probability, splat(g), uniform), dlogits + i);
  });
  dlogits[label] -= g * (1 - entropy.smoothing);
}

}  // namespace weft::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::detail::cpu {

HWY_EXPORT(loss_row);
HWY_EXPORT(gradient_row);

namespace {

/// Calls `body(row, label)` on all threads.
template <class Body>
void for_each_label(const CrossEntropy& entropy, const void* labels, const Body& body) {
  parallel_for_ranges(entropy.rows.count, entropy.rows.per_task(), [&](int64_t first, int64_t last) {
    for (int64_t row = first; row < last; ++row) {
      body(row, entropy.label_dtype == DType::i32 ? static_cast<const int32_t*>(labels)[row]
                                                  : static_cast<const int64_t*>(labels)[row]);
    }
  });
}

}  // namespace

void cross_entropy_forward(const CrossEntropy& entropy, const float* logits, const void* labels, float* loss,
                           float* lse) {
  const auto kernel = WEFT_DISPATCH(loss_row);
  for_each_label(entropy, labels, [&](int64_t row, int64_t label) {
    if (label == entropy.ignore_index) {
      loss[row] = lse[row] = 0;
    } else {
      kernel(entropy, logits + row * entropy.rows.width, label, loss[row], lse[row]);
    }
  });
}

void cross_entropy_backward(const CrossEntropy& entropy, const float* g, const float* logits,
                            const void* labels, const float* lse, float* dlogits) {
  const auto kernel = WEFT_DISPATCH(gradient_row);
  for_each_label(entropy, labels, [&](int64_t row, int64_t label) {
    const int64_t offset = row * entropy.rows.width;
    if (label == entropy.ignore_index) {
      std::fill_n(dlogits + offset, entropy.rows.width, 0.0F);
    } else {
      kernel(entropy, g[row], logits + offset, label, lse[row], dlogits + offset);
    }
  });
}

}  // namespace weft::detail::cpu
#endif
