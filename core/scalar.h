#pragma once

#include <weft/core/dtype.h>

#include <cstdint>
#include <limits>
#include <type_traits>

namespace weft {

/// A C++ number beside a tensor. It has no dtype of its own: it takes the tensor's.
class Scalar {
 public:
  template <class T>
    requires std::is_arithmetic_v<T>
  Scalar(T value) : real_(static_cast<double>(value)) {
    if constexpr (std::is_integral_v<T>) {
      const bool fits = value < T{1} || static_cast<uint64_t>(value) <= std::numeric_limits<int64_t>::max();
      if (!fits) return;
      integer_ = static_cast<int64_t>(value);
      natural_dtype_ = std::is_same_v<T, bool> ? DType::bool_ : DType::i32;
    }
  }

  /// bool, i32 or f32: the dtype that it gets when no tensor decides.
  DType natural_dtype() const { return natural_dtype_; }
  /// The value, rounded if it is an integer beyond 2^53.
  double real() const { return real_; }
  /// The exact value, when `natural_dtype()` is not f32.
  int64_t integer() const { return integer_; }

 private:
  double real_;
  int64_t integer_ = 0;
  DType natural_dtype_ = DType::f32;
};

}  // namespace weft
