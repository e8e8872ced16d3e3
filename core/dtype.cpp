#include <weft/core/dtype.h>

#include <algorithm>
#include <array>
#include <ostream>

namespace weft {

DType promote(DType a, DType b) {
  const auto [low, high] = std::minmax(a, b);
  if (low == DType::u32 && high == DType::i32) return DType::i64;
  if (low == DType::bf16 && high == DType::f16) return DType::f32;
  return high;
}

std::string to_string(DType dtype) {
  static constexpr std::array kNames{"bool", "u8", "u32", "i32", "i64", "bf16", "f16", "f32", "f64"};
  return kNames.at(static_cast<size_t>(dtype));
}

std::ostream& operator<<(std::ostream& stream, DType dtype) { return stream << to_string(dtype); }

}  // namespace weft
