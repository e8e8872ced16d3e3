#pragma once

#include <weft/core/elements.h>

#include <bit>
#include <cmath>
#include <cstdint>

namespace weft::test::gpu {

/// Element `index` of an array of `dtype`.
inline double load(const void* array, DType dtype, int64_t index) {
  return detail::with_element_type(
      dtype, [&]<class T>() { return detail::convert_element<double>(static_cast<const T*>(array)[index]); });
}

inline void store(void* array, DType dtype, int64_t index, double value) {
  detail::with_element_type(
      dtype, [&]<class T>() { static_cast<T*>(array)[index] = detail::convert_element<T>(value); });
}

/// Keeps 10 bits of the fraction, as tensor cores do with f32 operands.
inline double round_to_tf32(double value) {
  if (!std::isfinite(value)) return value;
  return std::bit_cast<float>((std::bit_cast<uint32_t>(static_cast<float>(value)) + 0x1000U) & ~0x1FFFU);
}

}  // namespace weft::test::gpu
