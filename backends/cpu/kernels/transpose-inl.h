// Transposition in registers. Highway includes this file once for each target.
#if defined(WEFT_CPU_KERNELS_TRANSPOSE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_CPU_KERNELS_TRANSPOSE_INL_H
#undef WEFT_CPU_KERNELS_TRANSPOSE_INL_H
#else
#define WEFT_CPU_KERNELS_TRANSPOSE_INL_H
#endif

#include <weft/backends/cpu/kernels/simd-inl.h>

HWY_BEFORE_NAMESPACE();
namespace weft::detail::cpu::HWY_NAMESPACE {

/// Transposes the squares of 4 x 4 elements within 128-bit blocks, and then the blocks.
HWY_INLINE void transpose(Floats (&square)[kLanes]) {
  const hn::Repartition<uint64_t, FloatTag> pairs;
#pragma GCC unroll 4
  for (int i = 0; i < kLanes; i += 4) {
    Floats* four = square + i;
    const auto low01 = hn::BitCast(pairs, hn::InterleaveLower(kFloats, four[0], four[1]));
    const auto low23 = hn::BitCast(pairs, hn::InterleaveLower(kFloats, four[2], four[3]));
    const auto high01 = hn::BitCast(pairs, hn::InterleaveUpper(kFloats, four[0], four[1]));
    const auto high23 = hn::BitCast(pairs, hn::InterleaveUpper(kFloats, four[2], four[3]));
    four[0] = hn::BitCast(kFloats, hn::InterleaveLower(pairs, low01, low23));
    four[1] = hn::BitCast(kFloats, hn::InterleaveUpper(pairs, low01, low23));
    four[2] = hn::BitCast(kFloats, hn::InterleaveLower(pairs, high01, high23));
    four[3] = hn::BitCast(kFloats, hn::InterleaveUpper(pairs, high01, high23));
  }
#pragma GCC unroll 2
  for (int distance = 4; distance < kLanes; distance *= 2) {
#pragma GCC unroll 16
    for (int i = 0; i < kLanes; ++i) {
      if ((i & distance) != 0) continue;
      const Floats first = square[i];
      const Floats second = square[i + distance];
      const bool halves = 2 * distance == kLanes;
      square[i] = halves ? hn::ConcatLowerLower(kFloats, second, first)
                         : hn::InterleaveEvenBlocks(kFloats, first, second);
      square[i + distance] = halves ? hn::ConcatUpperUpper(kFloats, second, first)
                                    : hn::InterleaveOddBlocks(kFloats, first, second);
    }
  }
}

}  // namespace weft::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
