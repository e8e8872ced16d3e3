#pragma once

#include <weft/core/elements.h>
#include <weft/core/function_ref.h>
#include <weft/core/ops/creation.h>

#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <numbers>
#include <span>
#include <vector>

// Test data, made on the host so that it does not depend on the ops under test.
namespace weft::test {

inline constexpr double kInf = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

inline constexpr std::array kFloatDTypes{DType::bf16, DType::f16, DType::f32, DType::f64};
inline constexpr std::array kIntegerDTypes{DType::u8, DType::u32, DType::i32, DType::i64};
inline constexpr std::array kAllDTypes{DType::bool_, DType::u8,  DType::u32, DType::i32, DType::i64,
                                       DType::bf16,  DType::f16, DType::f32, DType::f64};

/// A tensor of successive results of `next`, converted as by `cast`.
template <class Number>
Tensor generate(const Shape& shape, DType dtype, detail::FunctionRef<Number()> next) {
  return from_bytes(shape, dtype, [&](std::span<std::byte> bytes) {
    detail::with_element_type(dtype, [&]<class Stored>() {
      for (size_t offset = 0; offset < bytes.size(); offset += sizeof(Stored)) {
        const auto element = detail::convert_element<Stored>(next());
        std::memcpy(bytes.data() + offset, &element, sizeof(Stored));
      }
    });
  });
}

/// `values` in any dtype: `make(DType::bf16, {2}, {1.5, 2})`.
inline Tensor make(DType dtype, const Shape& shape, const std::vector<double>& values) {
  if (shape.elements() != std::ssize(values)) fail("make: ", values.size(), " values for shape ", shape);
  size_t next = 0;
  return generate<double>(shape, dtype, [&] { return values[next++]; });
}

/// `values` along one axis.
inline Tensor make(DType dtype, const std::vector<double>& values) {
  return make(dtype, {std::ssize(values)}, values);
}

/// 0, 1, 2, ... in row-major order, so that each element tells where it came from.
inline Tensor counting(const Shape& shape, DType dtype = DType::f32) {
  int64_t next = 0;
  return generate<int64_t>(shape, dtype, [&] { return next++; });
}

/// Pseudo-random numbers and tensors that depend on nothing but the seed.
class Inputs {
 public:
  explicit Inputs(uint64_t seed = 0) : state_(seed) {}

  /// SplitMix64 (Steele, Lea and Flood, 2014).
  uint64_t bits() {
    uint64_t mixed = state_ += 0x9E3779B97F4A7C15U;
    mixed = (mixed ^ (mixed >> 30)) * 0xBF58476D1CE4E5B9U;
    mixed = (mixed ^ (mixed >> 27)) * 0x94D049BB133111EBU;
    return mixed ^ (mixed >> 31);
  }
  /// In [low, high).
  int64_t integer(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(bits() % static_cast<uint64_t>(high - low));
  }
  double real(double low, double high) {
    return low + (high - low) * static_cast<double>(bits() >> 11) * 0x1p-53;
  }
  bool chance(double probability) { return real(0, 1) < probability; }

  Tensor uniform(const Shape& shape, double low, double high, DType dtype = DType::f32) {
    return generate<double>(shape, dtype, [&] { return real(low, high); });
  }
  Tensor normal(const Shape& shape, DType dtype = DType::f32) {
    return generate<double>(shape, dtype, [&] {
      const double radius = std::sqrt(-2 * std::log(1 - real(0, 1)));
      return radius * std::cos(real(0, 2 * std::numbers::pi));
    });
  }
  /// Whole numbers in [low, high), in any dtype. Negative ones wrap in an unsigned dtype.
  Tensor integers(const Shape& shape, int64_t low, int64_t high, DType dtype = DType::i32) {
    return generate<int64_t>(shape, dtype, [&] { return integer(low, high); });
  }
  Tensor mask(const Shape& shape, double probability = 0.5) {
    return generate<bool>(shape, DType::bool_, [&] { return chance(probability); });
  }

 private:
  uint64_t state_;
};

}  // namespace weft::test
