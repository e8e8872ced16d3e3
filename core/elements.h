#pragma once

#include <weft/core/dtype.h>

#include <bit>
#include <cstdint>
#include <limits>
#include <type_traits>

// How elements lie in host memory, and how they convert. Nothing here computes with a denormal f32,
// so results do not depend on whether the processor flushes them.
namespace weft::detail {

struct BFloat16 {
  uint16_t bits;

  /// Rounds to nearest, ties to even.
  static constexpr BFloat16 from(float value) {
    const auto word = std::bit_cast<uint32_t>(value);
    const bool is_nan = (word & 0x7FFFFFFFU) > 0x7F800000U;
    const uint32_t rounded = is_nan ? word | 0x00400000U : word + 0x7FFFU + ((word >> 16) & 1U);
    return {static_cast<uint16_t>(rounded >> 16)};
  }
  constexpr float widen() const { return std::bit_cast<float>(static_cast<uint32_t>(bits) << 16); }
};

struct Float16 {
  uint16_t bits;

  /// Rounds to nearest, ties to even.
  static constexpr Float16 from(float value) {
    const auto word = std::bit_cast<uint32_t>(value);
    const uint32_t magnitude = word & 0x7FFFFFFFU;
    uint32_t half = 0;
    if (magnitude > 0x7F800000U) {
      half = 0x7E00U;
    } else if (magnitude >= 0x47800000U) {  // 2^16
      half = 0x7C00U;
    } else if (magnitude >= 0x38800000U) {  // 2^-14, the smallest normal number
      half = (magnitude - kRebias + 0xFFFU + ((magnitude >> 13) & 1U)) >> 13;
    } else {
      // Floats just above 0.5 are 2^-24 apart, as denormal halves are: the addition does the rounding.
      half = std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) - std::bit_cast<uint32_t>(0.5F);
    }
    return {static_cast<uint16_t>(half | ((word >> 16) & 0x8000U))};
  }
  constexpr float widen() const {
    const uint32_t magnitude = bits & 0x7FFFU;
    uint32_t word = (magnitude << 13) + kRebias;
    if (magnitude >= 0x7C00U) word |= 0x7F800000U;
    if (magnitude < 0x0400U) word = std::bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
    return std::bit_cast<float>(word | ((bits & 0x8000U) << 16));
  }

  static constexpr uint32_t kRebias = (127U - 15U) << 23;
};

template <class T>
concept Half = std::is_same_v<T, BFloat16> || std::is_same_v<T, Float16>;

/// The meaning of `cast`: integers wrap; floats truncate toward zero and saturate, NaN giving 0.
template <class To, class From>
constexpr To convert_element(From value) {
  if constexpr (Half<From>) {
    return convert_element<To>(value.widen());
  } else if constexpr (Half<To>) {
    return To::from(static_cast<float>(value));
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> &&
                       !std::is_same_v<To, bool>) {
    using Limits = std::numeric_limits<To>;
    if (value >= static_cast<From>(Limits::max())) return Limits::max();
    if (value > static_cast<From>(Limits::min())) return static_cast<To>(value);
    return value < 0 ? Limits::min() : To{0};  // NaN fails every comparison
  } else {
    return static_cast<To>(value);
  }
}

/// Calls `f.template operator()<T>()` with the type that `dtype` is stored as.
template <class F>
constexpr decltype(auto) with_element_type(DType dtype, F&& f) {
  switch (dtype) {
    case DType::bool_: return f.template operator()<bool>();
    case DType::u8: return f.template operator()<uint8_t>();
    case DType::u32: return f.template operator()<uint32_t>();
    case DType::i32: return f.template operator()<int32_t>();
    case DType::i64: return f.template operator()<int64_t>();
    case DType::bf16: return f.template operator()<BFloat16>();
    case DType::f16: return f.template operator()<Float16>();
    case DType::f32: return f.template operator()<float>();
    case DType::f64: break;
  }
  return f.template operator()<double>();
}

/// `convert_element` over dense host arrays.
void convert_elements(const void* source, DType from, void* destination, DType to, int64_t count);

}  // namespace weft::detail
