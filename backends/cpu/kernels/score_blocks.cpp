#include <weft/backends/cpu/isa.h>
#include <weft/backends/cpu/kernels/score_blocks.h>

#include <algorithm>
#include <cmath>

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "weft/backends/cpu/kernels/score_blocks.cpp"
#include <hwy/foreach_target.h>
#include <hwy/contrib/math/math-inl.h>
#include <weft/backends/cpu/kernels/rows-inl.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace weft::detail::cpu::HWY_NAMESPACE {
namespace {

HWY_INLINE Floats hidden_value(MaskKind kind) { return splat(kind == MaskKind::boolean ? 0 : -kInfinity); }

/// What to subtract from scores. A query that sees nothing must get weights of 0, not e^(-inf + inf).
HWY_INLINE Floats shift_for(Floats largest) {
  return hn::IfThenZeroElse(largest == splat(-kInfinity), largest);
}

HWY_INLINE Floats column_max(const float* column, int64_t count, int64_t stride, Floats largest) {
  for (; count >= 4; count -= 4, column += 4 * stride) {
    largest = hn::Max(largest, hn::Max(hn::Max(load(column), load(column + stride)),
                                       hn::Max(load(column + 2 * stride), load(column + 3 * stride))));
  }
  for (; count > 0; --count, column += stride) largest = hn::Max(largest, load(column));
  return largest;
}

}  // namespace

bool any_visible(const ScoreBlock mask, MaskKind kind) {
  const Floats hidden = hidden_value(kind);
  for (int64_t query = 0; query < mask.queries; query += kLanes) {
    const auto used = hn::FirstN(kFloats, std::min(kLanes, mask.queries - query));
    for (int64_t key = 0; key < mask.keys; ++key) {
      if (!hn::AllFalse(kFloats, hn::AndNot(load(mask.data + key * mask.stride + query) == hidden, used)))
        return true;
    }
  }
  return false;
}

void apply_mask(const ScoreBlock scores, const float* mask, MaskKind kind) {
  const Floats hidden = hidden_value(kind);
  for (int64_t key = 0; key < scores.keys; ++key) {
    for (int64_t i = key * scores.stride; i < key * scores.stride + scores.queries; i += kLanes) {
      const Floats entry = load(mask + i);
      const Floats score = kind == MaskKind::additive ? load(scores.data + i) + entry : load(scores.data + i);
      store(hn::IfThenElse(entry == hidden, splat(-kInfinity), score), scores.data + i);
    }
  }
}

void hide_future(const ScoreBlock scores, int64_t lead) {
  for (int64_t key = std::max<int64_t>(lead + 1, 0); key < scores.keys; ++key) {
    float* row = scores.data + key * scores.stride;
    const int64_t hidden = std::min(key - lead, scores.queries);
    for (int64_t query = 0; query < hidden; query += kLanes) {
      const auto early = hn::FirstN(kFloats, std::min(kLanes, hidden - query));
      store(hn::IfThenElse(early, splat(-kInfinity), load(row + query)), row + query);
    }
  }
}

void absorb_scores(const ScoreBlock scores, const RunningSoftmax& softmax) {
  const ScoreBlock values = softmax.values;
  for (int64_t query = 0; query < scores.queries; query += kLanes) {
    const Floats previous = load(softmax.largest + query);
    const Floats largest = column_max(scores.data + query, scores.keys, scores.stride, previous);
    const Floats shift = shift_for(largest);
    Floats total = hn::Zero(kFloats);
    for (int64_t key = 0; key < scores.keys; ++key) {
      float* at = scores.data + key * scores.stride + query;
      const Floats weight = exp_shifted(load(at) - shift);
      store(weight, at);
      total += weight;
    }
    const Floats decay = exp_shifted(previous - shift);
    store(largest, softmax.largest + query);
    store(hn::MulAdd(load(softmax.total + query), decay, total), softmax.total + query);
    if (hn::AllTrue(kFloats, hn::Or(previous == largest, previous == splat(-kInfinity)))) continue;
    for (int64_t feature = 0; feature < values.keys; ++feature) {
      float* at = values.data + feature * values.stride + query;
      store(load(at) * decay, at);
    }
  }
}

void finish_softmax(const RunningSoftmax& softmax, float* largest, float* log_total) {
  const ScoreBlock values = softmax.values;
  for_each_vector(values.queries, [&](int64_t query, auto lanes) WEFT_INLINE_LAMBDA {
    const Floats total = load(softmax.total + query);
    const auto blind = total == hn::Zero(kFloats);
    const Floats share = splat(1) / total;
    for (int64_t feature = 0; feature < values.keys; ++feature) {
      float* at = values.data + feature * values.stride + query;
      store(hn::IfThenZeroElse(blind, load(at) * share), at);
    }
    // Highway's logarithm is only defined for positive numbers.
    const Floats logarithm = hn::IfThenElse(total > hn::Zero(kFloats), hn::Log(kFloats, total), total);
    lanes.store(hn::IfThenElse(blind, splat(-kInfinity), logarithm), log_total + query);
    lanes.store(load(softmax.largest + query), largest + query);
  });
}

void normalize_scores(float* scores, int64_t keys, float& largest, float& log_total) {
  largest = row_max(scores, keys);
  const float total = sum_of_exps(scores, keys, largest == -kInfinity ? 0 : largest, scores);
  if (total != 0) scale_row(scores, keys, 1 / total);
  log_total = std::log(total);
}

void expected_cotangents(const float* g, int64_t g_stride, const float* out, int64_t out_stride,
                         int64_t queries, int64_t width, float* expected) {
  for (int64_t i = 0; i < queries; ++i) expected[i] = row_dot(g + i * g_stride, out + i * out_stride, width);
}

void differentiate_scores(const ScoreBlock scores, float* cotangents, const float* largest,
                          const float* log_total, const float* expected) {
  for_each_vector(scores.queries, [&](int64_t query, auto lanes) WEFT_INLINE_LAMBDA {
    const Floats shift = shift_for(lanes.load(largest + query));
    const Floats rest = shift_for(lanes.load(log_total + query));
    const Floats mean = lanes.load(expected + query);
    for (int64_t key = 0; key < scores.keys; ++key) {
      const int64_t i = key * scores.stride + query;
      const Floats probability = exp_shifted(lanes.load(scores.data + i) - shift - rest);
      store(probability, scores.data + i);
      store(probability * (lanes.load(cotangents + i) - mean), cotangents + i);
    }
  });
}

}  // namespace weft::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::detail::cpu {

HWY_EXPORT(any_visible);
HWY_EXPORT(apply_mask);
HWY_EXPORT(hide_future);
HWY_EXPORT(absorb_scores);
HWY_EXPORT(finish_softmax);
HWY_EXPORT(normalize_scores);
HWY_EXPORT(expected_cotangents);
HWY_EXPORT(differentiate_scores);

bool any_visible(ScoreBlock mask, MaskKind kind) { return WEFT_DISPATCH(any_visible)(mask, kind); }

void apply_mask(ScoreBlock scores, const float* mask, MaskKind kind) {
  WEFT_DISPATCH(apply_mask)(scores, mask, kind);
}

void hide_future(ScoreBlock scores, int64_t lead) { WEFT_DISPATCH(hide_future)(scores, lead); }

void absorb_scores(ScoreBlock scores, const RunningSoftmax& softmax) {
  WEFT_DISPATCH(absorb_scores)(scores, softmax);
}

void finish_softmax(const RunningSoftmax& softmax, float* largest, float* log_total) {
  WEFT_DISPATCH(finish_softmax)(softmax, largest, log_total);
}

void normalize_scores(float* scores, int64_t keys, float& largest, float& log_total) {
  WEFT_DISPATCH(normalize_scores)(scores, keys, largest, log_total);
}

void expected_cotangents(const float* g, int64_t g_stride, const float* out, int64_t out_stride,
                         int64_t queries, int64_t width, float* expected) {
  WEFT_DISPATCH(expected_cotangents)(g, g_stride, out, out_stride, queries, width, expected);
}

void differentiate_scores(ScoreBlock scores, float* cotangents, const float* largest, const float* log_total,
                          const float* expected) {
  WEFT_DISPATCH(differentiate_scores)(scores, cotangents, largest, log_total, expected);
}

}  // namespace weft::detail::cpu
#endif
