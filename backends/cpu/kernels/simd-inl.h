// Vector helpers shared by the kernels. Highway includes this file once for each target.
#if defined(WEFT_CPU_KERNELS_SIMD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_CPU_KERNELS_SIMD_INL_H
#undef WEFT_CPU_KERNELS_SIMD_INL_H
#else
#define WEFT_CPU_KERNELS_SIMD_INL_H
#endif

#include <hwy/highway.h>

#include <cstdint>
#include <limits>
#include <type_traits>

// A lambda that is left as a call takes the vectors that it captures out of their registers.
#define WEFT_INLINE_LAMBDA HWY_ATTR __attribute__((always_inline))

HWY_BEFORE_NAMESPACE();
namespace weft::detail::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using FloatTag = hn::ScalableTag<float>;
using Floats = hn::Vec<FloatTag>;
inline constexpr FloatTag kFloats;
inline constexpr int64_t kLanes = hn::MaxLanes(kFloats);
inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

// Accumulators, one row of b and one element of a must fit in 32 or 16 registers.
inline constexpr int kTileRows = 6;
inline constexpr int kTileVectors = kLanes == 16 ? 4 : 2;
inline constexpr int64_t kTileColumns = kTileVectors * kLanes;

HWY_INLINE Floats splat(float value) { return hn::Set(kFloats, value); }

/// Converts to f32 from f32, Highway's two half types or bytes.
template <class Tag, class V>
HWY_INLINE hn::Vec<Tag> widen(Tag tag, V values) {
  if constexpr (std::is_same_v<hn::TFromV<V>, float>) {
    return values;
  } else if constexpr (std::is_same_v<hn::TFromV<V>, uint8_t>) {
    return hn::ConvertTo(tag, hn::PromoteTo(hn::RebindToSigned<Tag>(), values));
  } else if constexpr (std::is_same_v<hn::TFromV<V>, hwy::float16_t> && kLanes < 8) {
    // Without F16C, Highway reads infinity and NaN as finite numbers just beyond the largest f16.
    const auto wide = hn::PromoteTo(tag, values);
    return hn::IfThenElse(hn::Abs(wide) >= hn::Set(tag, 65536.0F), hn::Or(wide, hn::Inf(tag)), wide);
  } else {
    return hn::PromoteTo(tag, values);
  }
}

/// The lanes of a whole vector. With `Partial`, it lets one loop body serve a row and its remainder.
struct Whole {
  static constexpr size_t count() { return kLanes; }

  template <class T>
  HWY_INLINE Floats load(const T* from) const {
    return widen(kFloats, hn::LoadU(hn::Rebind<T, FloatTag>(), from));
  }
  HWY_INLINE void store(Floats values, float* to) const { hn::StoreU(values, kFloats, to); }
  HWY_INLINE Floats fill_rest(Floats values, float /*filler*/) const { return values; }
};

/// The first `used` lanes. The others load as zero, and their memory is not touched.
struct Partial {
  size_t used;

  size_t count() const { return used; }
  template <class T>
  HWY_INLINE Floats load(const T* from) const {
    return widen(kFloats, hn::LoadN(hn::Rebind<T, FloatTag>(), from, used));
  }
  HWY_INLINE void store(Floats values, float* to) const { hn::StoreN(values, kFloats, to, used); }
  HWY_INLINE Floats fill_rest(Floats values, float filler) const {
    return hn::IfThenElse(hn::FirstN(kFloats, used), values, splat(filler));
  }
};

HWY_INLINE Floats load(const float* from) { return hn::LoadU(kFloats, from); }
HWY_INLINE void store(Floats values, float* to) { hn::StoreU(values, kFloats, to); }

/// Calls `body(index, lanes)` for each vector of [0, count).
template <class Body>
HWY_INLINE void for_each_vector(int64_t count, const Body& body) {
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) body(i, Whole{});
  if (i < count) body(i, Partial{static_cast<size_t>(count - i)});
}

/// Calls `body.template operator()<count>()`, for a `count` from 1 to `kMost`.
template <int kMost, class Body>
HWY_INLINE void with_constant(int64_t count, const Body& body) {
  if constexpr (kMost > 1) {
    if (count < kMost) return with_constant<kMost - 1>(count, body);
  }
  body.template operator()<kMost>();
}

}  // namespace weft::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
