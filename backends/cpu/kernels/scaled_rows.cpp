#include <weft/backends/cpu/isa.h>
#include <weft/backends/cpu/kernels/blocks.h>

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "weft/backends/cpu/kernels/scaled_rows.cpp"
#include <hwy/foreach_target.h>
#include <weft/backends/cpu/kernels/simd-inl.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace weft::detail::cpu::HWY_NAMESPACE {
namespace {

/// Adds `kRows` rows from `first` on in one pass over the sums, and fetches as many that follow.
template <int kRows, class T>
HWY_INLINE void add_rows(const ScaledRows& p, int64_t first) {
  const T* rows = static_cast<const T*>(p.rows.data) + first * p.rows.row_stride;
  Floats factors[kRows];
#pragma GCC unroll 8
  for (int i = 0; i < kRows; ++i) factors[i] = splat(p.factors[first + i]);
  for_each_vector(p.width, [&](int64_t at, auto lanes) WEFT_INLINE_LAMBDA {
    Floats sum = lanes.load(p.sums + at);
#pragma GCC unroll 8
    for (int i = 0; i < kRows; ++i) {
      __builtin_prefetch(rows + (kRows + i) * p.rows.row_stride + at, 0, 2);
      sum = hn::MulAdd(factors[i], lanes.load(rows + i * p.rows.row_stride + at), sum);
    }
    lanes.store(sum, p.sums + at);
  });
}

template <class T>
void add_all_rows(const ScaledRows p) {
  constexpr int kRowsPerPass = 4;
  int64_t row = 0;
  for (; row + kRowsPerPass <= p.count; row += kRowsPerPass) add_rows<kRowsPerPass, T>(p, row);
  for (; row < p.count; ++row) add_rows<1, T>(p, row);
}

}  // namespace

void add_scaled_rows(const ScaledRows& rows) {
  rows.rows.dtype == DType::bf16 ? add_all_rows<hwy::bfloat16_t>(rows) : add_all_rows<hwy::float16_t>(rows);
}

}  // namespace weft::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::detail::cpu {

HWY_EXPORT(add_scaled_rows);

void add_scaled_rows(const ScaledRows& rows) { WEFT_DISPATCH(add_scaled_rows)(rows); }

}  // namespace weft::detail::cpu
#endif
