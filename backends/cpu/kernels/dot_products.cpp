#include <weft/backends/cpu/isa.h>
#include <weft/backends/cpu/kernels/blocks.h>

#include <algorithm>

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "weft/backends/cpu/kernels/dot_products.cpp"
#include <hwy/foreach_target.h>
#include <weft/backends/cpu/kernels/simd-inl.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace weft::detail::cpu::HWY_NAMESPACE {
namespace {

// `many` usually comes from main memory, so it is read as a few long streams that the hardware's
// prefetcher can follow, rather than as neighbouring short rows.
template <class T, int kFew>
void dot_rows(const DotProducts p) {
  constexpr int kStreams = kLanes == 16 || kFew <= 2 ? 4 : 2;
  constexpr int64_t kElementsAhead = 1024 / sizeof(T);
  const int64_t ahead =
      p.depth >= kElementsAhead ? kElementsAhead : ceil_div(2 * kElementsAhead, p.depth) * p.many.row_stride;
  const auto* few = static_cast<const float*>(p.few.data);
  const int64_t stream_rows = ceil_div(p.many_rows, kStreams);
  for (int64_t step = 0; step < stream_rows; ++step) {
    int64_t rows[kStreams];
    const T* many[kStreams];
    Floats sums[kStreams][kFew];
#pragma GCC unroll 4
    for (int s = 0; s < kStreams; ++s) {
      rows[s] = s * stream_rows + step;
      many[s] = static_cast<const T*>(p.many.data) + std::min(rows[s], p.many_rows - 1) * p.many.row_stride;
#pragma GCC unroll 4
      for (int i = 0; i < kFew; ++i) sums[s][i] = hn::Zero(kFloats);
    }
    for_each_vector(p.depth, [&](int64_t at, auto lanes) WEFT_INLINE_LAMBDA {
#pragma GCC unroll 4
      for (int s = 0; s < kStreams; ++s) {
        __builtin_prefetch(many[s] + at + ahead, 0, 2);
        const Floats values = lanes.load(many[s] + at);
#pragma GCC unroll 4
        for (int i = 0; i < kFew; ++i) {
          sums[s][i] = hn::MulAdd(values, lanes.load(few + i * p.few.row_stride + at), sums[s][i]);
        }
      }
    });
#pragma GCC unroll 4
    for (int s = 0; s < kStreams; ++s) {
      if (rows[s] >= p.many_rows) break;
#pragma GCC unroll 4
      for (int i = 0; i < kFew; ++i) {
        p.c[i * p.c_few_stride + rows[s] * p.c_many_stride] += hn::ReduceSum(kFloats, sums[s][i]);
      }
    }
  }
}

}  // namespace

void add_dot_products(const DotProducts& products) {
  with_constant<kFewRows>(products.few_rows, [&]<int kFew>() {
    switch (products.many.dtype) {
      case DType::bf16: return dot_rows<hwy::bfloat16_t, kFew>(products);
      case DType::f16: return dot_rows<hwy::float16_t, kFew>(products);
      default: return dot_rows<float, kFew>(products);
    }
  });
}

}  // namespace weft::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::detail::cpu {

HWY_EXPORT(add_dot_products);

void add_dot_products(const DotProducts& products) { WEFT_DISPATCH(add_dot_products)(products); }

}  // namespace weft::detail::cpu
#endif
