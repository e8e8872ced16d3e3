#include <weft/backends/cpu/loops/scalar_ops.h>

#include <algorithm>

namespace weft::detail::cpu {
namespace {

template <class T>
struct Division {
  T quotient;
  T remainder;
};

template <std::integral T>
Division<T> divide_down(T a, T b) {
  if (b == 0) return {0, 0};
  if constexpr (std::is_signed_v<T>) {
    if (b == -1) return {static_cast<T>(-static_cast<Bits<T>>(a)), 0};  // the lowest integer would trap
    if (a % b != 0 && (a < 0) != (b < 0)) return {a / b - 1, a % b + b};
  }
  return {a / b, a % b};
}

template <std::floating_point T>
Division<T> divide_down(T a, T b) {
  T remainder = std::fmod(a, b);
  if (b == 0) return {a / b, remainder};
  // fmod is exact, so this is a whole number but for rounding. floor(a / b) can be too large by one.
  T quotient = std::round((a - remainder) / b);
  if (remainder != 0 && (remainder < 0) != (b < 0)) {
    remainder += b;
    quotient -= 1;
  }
  return {quotient == 0 ? std::copysign(T{0}, a / b) : quotient,
          remainder == 0 ? std::copysign(T{0}, b) : remainder};
}

template <class T>
T evaluate(Function function, T a, T b) {
  if (function == Function::floor_divide) return divide_down(a, b).quotient;
  if constexpr (std::is_floating_point_v<T>) {
    switch (function) {
      case Function::exp: return std::exp(a);
      case Function::expm1: return std::expm1(a);
      case Function::log: return std::log(a);
      case Function::log1p: return std::log1p(a);
      case Function::tanh: return std::tanh(a);
      case Function::erf: return std::erf(a);
      case Function::sin: return std::sin(a);
      case Function::cos: return std::cos(a);
      case Function::pow: return std::pow(a, b);
      case Function::atan2: return std::atan2(a, b);
      default: break;
    }
  }
  return divide_down(a, b).remainder;
}

}  // namespace

void call_function(Function function, DType type, const void* a, const void* b, void* result, int64_t count) {
  with_register_type(type, [&]<class T>() {
    const auto* first = static_cast<const T*>(a);
    std::transform(first, first + count, static_cast<const T*>(b), static_cast<T*>(result),
                   [&](T x, T y) { return evaluate(function, x, y); });
  });
}

}  // namespace weft::detail::cpu
