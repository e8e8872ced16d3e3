// Reductions along a row, and the exponential. Highway includes this file once for each target.
#if defined(WEFT_CPU_KERNELS_ROWS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_CPU_KERNELS_ROWS_INL_H
#undef WEFT_CPU_KERNELS_ROWS_INL_H
#else
#define WEFT_CPU_KERNELS_ROWS_INL_H
#endif

#include <weft/backends/cpu/kernels/simd-inl.h>

#include <algorithm>
#include <array>

HWY_BEFORE_NAMESPACE();
namespace weft::detail::cpu::HWY_NAMESPACE {

/// e^x to about one unit in the last place, for x up to 88, as logits are once their maximum is subtracted.
/// NaN gives NaN, and results that would be denormal are 0.
HWY_INLINE Floats exp_shifted(Floats x) {
  // x = n ln 2 + r. Adding this constant rounds n and leaves its biased exponent in the lowest bits.
  const Floats rounder = splat(0x1.8p23F + 127);
  const Floats biased = hn::MulAdd(x, splat(1.44269504F), rounder);
  const Floats n = biased - rounder;
  const Floats r = hn::NegMulAdd(n, splat(-2.12194440e-4F), hn::NegMulAdd(n, splat(0.693359375F), x));
  Floats series = splat(0.0013814599F);  // minimax for e^r on |r| <= ln 2 / 2
#pragma GCC unroll 6
  for (const float coefficient : {0.0083687175F, 0.04166839F, 0.16666521F, 0.49999994F, 1.0F, 1.0F}) {
    series = hn::MulAdd(series, r, splat(coefficient));
  }
  const Floats power =
      hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<FloatTag>(), biased)));
  return hn::IfThenZeroElse(x < splat(-87.3F), series * power);
}

/// May ignore NaN, which reaches the callers' results through their sums instead.
HWY_INLINE float row_max(const float* row, int64_t width) {
  Floats largest = splat(-kInfinity);
  int64_t i = 0;
  for (; i + 2 * kLanes <= width; i += 2 * kLanes) {
    largest = hn::Max(largest, hn::Max(load(row + i), load(row + i + kLanes)));
  }
  for_each_vector(width - i, [&](int64_t j, auto lanes) WEFT_INLINE_LAMBDA {
    largest = hn::Max(largest, lanes.fill_rest(lanes.load(row + i + j), -kInfinity));
  });
  return hn::ReduceMax(kFloats, largest);
}

/// `kCount` sums along a row, of the array of vectors that `terms(index, lanes)` returns.
/// Short stretches are summed in f32 and their totals in f64, so the error does not grow with the width.
template <size_t kCount, class Terms>
HWY_INLINE std::array<float, kCount> row_sums(int64_t width, const Terms& terms) {
  constexpr int64_t kStretch = 64 * kLanes;
  std::array<double, kCount> totals{};
  std::array<float, kCount> rounded{};
  for (int64_t first = 0; first < width; first += kStretch) {
    Floats sums[kCount];
#pragma GCC unroll 4
    for (Floats& sum : sums) sum = hn::Zero(kFloats);
    for_each_vector(std::min(kStretch, width - first), [&](int64_t i, auto lanes) WEFT_INLINE_LAMBDA {
      const std::array<Floats, kCount> values = terms(first + i, lanes);
#pragma GCC unroll 4
      for (size_t s = 0; s < kCount; ++s) sums[s] += lanes.fill_rest(values[s], 0);
    });
#pragma GCC unroll 4
    for (size_t s = 0; s < kCount; ++s) rounded[s] = hn::ReduceSum(kFloats, sums[s]);
    if (width <= kStretch) return rounded;
#pragma GCC unroll 4
    for (size_t s = 0; s < kCount; ++s) totals[s] += rounded[s];
  }
#pragma GCC unroll 4
  for (size_t s = 0; s < kCount; ++s) rounded[s] = static_cast<float>(totals[s]);
  return rounded;
}

template <class Term>
HWY_INLINE float row_sum(int64_t width, const Term& term) {
  return row_sums<1>(width,
                     [&](int64_t i, auto lanes) WEFT_INLINE_LAMBDA { return std::array{term(i, lanes)}; })[0];
}

/// The sum of e^(x - shift). The terms are also written to `terms`, unless it is null.
HWY_INLINE float sum_of_exps(const float* x, int64_t width, float shift, float* terms) {
  return row_sum(width, [&](int64_t i, auto lanes) WEFT_INLINE_LAMBDA {
    const Floats term = exp_shifted(lanes.fill_rest(lanes.load(x + i) - splat(shift), 0));
    if (terms != nullptr) lanes.store(term, terms + i);
    return term;
  });
}

HWY_INLINE float row_dot(const float* a, const float* b, int64_t width) {
  return row_sum(
      width, [&](int64_t i, auto lanes) WEFT_INLINE_LAMBDA { return lanes.load(a + i) * lanes.load(b + i); });
}

HWY_INLINE void scale_row(float* row, int64_t width, float factor) {
  for_each_vector(width, [&](int64_t i, auto lanes) WEFT_INLINE_LAMBDA {
    lanes.store(lanes.load(row + i) * splat(factor), row + i);
  });
}

}  // namespace weft::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
