#pragma once

#include <concepts>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <type_traits>

namespace weft {

/// The type of a tensor's elements.
enum class DType : uint8_t { bool_, u8, u32, i32, i64, bf16, f16, f32, f64 };

/// Bytes per element. A bool takes one byte.
constexpr int64_t size_of(DType dtype) {
  switch (dtype) {
    case DType::bool_:
    case DType::u8: return 1;
    case DType::bf16:
    case DType::f16: return 2;
    case DType::u32:
    case DType::i32:
    case DType::f32: return 4;
    case DType::i64:
    case DType::f64: return 8;
  }
  return 0;
}

constexpr bool is_floating(DType dtype) { return dtype >= DType::bf16; }
/// False for bool.
constexpr bool is_integer(DType dtype) { return dtype != DType::bool_ && !is_floating(dtype); }
/// Whether it holds negative numbers.
constexpr bool is_signed(DType dtype) { return dtype >= DType::i32; }

/// The dtype of an operation on `a` and `b`: the smallest that holds both, except that any float
/// beats any integer.
DType promote(DType a, DType b);

/// f32 for bf16 and f16, and otherwise `dtype` itself: what sums and optimizer slots are kept in.
constexpr DType widen_half(DType dtype) {
  return dtype == DType::bf16 || dtype == DType::f16 ? DType::f32 : dtype;
}

/// Such as "f32" or "bool".
std::string to_string(DType dtype);
std::ostream& operator<<(std::ostream& stream, DType dtype);

/// A C++ type that tensors are made from and read into. bf16 and f16 are reached through `cast`.
template <class T>
concept Element =
    std::same_as<T, bool> || std::same_as<T, uint8_t> || std::same_as<T, uint32_t> ||
    std::same_as<T, int32_t> || std::same_as<T, int64_t> || std::same_as<T, float> || std::same_as<T, double>;

/// The dtype that holds a `T`.
template <Element T>
inline constexpr DType dtype_of = [] {
  if (std::same_as<T, bool>) return DType::bool_;
  if (std::floating_point<T>) return sizeof(T) == 4 ? DType::f32 : DType::f64;
  if (std::is_signed_v<T>) return sizeof(T) == 4 ? DType::i32 : DType::i64;
  return sizeof(T) == 4 ? DType::u32 : DType::u8;
}();

}  // namespace weft
