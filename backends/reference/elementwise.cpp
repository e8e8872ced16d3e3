#include <weft/backends/reference/kernels.h>

#include <array>
#include <bit>
#include <cmath>

namespace weft::detail::reference {
namespace {

template <class Number>
struct Division {
  Number quotient;
  Number remainder;
};

/// Python's `divmod`: the quotient is rounded down, so the remainder has the sign of `b`.
Division<double> divide_down(double a, double b) {
  const double truncated_remainder = std::fmod(a, b);
  if (b == 0) return {a / b, truncated_remainder};
  Division<double> result{std::round((a - truncated_remainder) / b), truncated_remainder};
  if (result.remainder != 0 && (result.remainder < 0) != (b < 0)) {
    result = {result.quotient - 1, result.remainder + b};
  }
  if (result.quotient == 0) result.quotient = std::copysign(0.0, a / b);
  if (result.remainder == 0) result.remainder = std::copysign(0.0, b);
  return result;
}

Division<int64_t> divide_down(int64_t a, int64_t b) {
  if (b == 0) return {0, 0};
  if (b == -1) return {times(a, b), 0};  // the lowest integer divided by -1 would trap
  if (a % b != 0 && (a < 0) != (b < 0)) return {a / b - 1, a % b + b};
  return {a / b, a % b};
}

/// Salmon et al., "Parallel random numbers: as easy as 1, 2, 3" (2011), section 3.3.
uint32_t threefry(uint32_t key0, uint32_t key1, uint32_t x0, uint32_t x1) {
  constexpr std::array kRotations{13, 15, 26, 6, 17, 29, 16, 24};
  const std::array schedule{key0, key1, key0 ^ key1 ^ 0x1BD11BDAU};
  x0 += key0;
  x1 += key1;
  for (uint32_t round = 0; round < 20; ++round) {
    x0 += x1;
    x1 = std::rotl(x1, kRotations[round % 8]) ^ x0;
    if (round % 4 == 3) {
      const uint32_t injection = round / 4 + 1;
      x0 += schedule[injection % 3];
      x1 += schedule[(injection + 1) % 3] + injection;
    }
  }
  return x0;
}

/// The ops that mean the same on floats and on integers.
template <class Number>
Number apply_generic(Op op, DType dtype, Number a, Number b) {
  switch (op) {
    case Op::cast: return a;
    case Op::add: return plus(a, b);
    case Op::multiply: return times(a, b);
    case Op::floor_divide: return divide_down(a, b).quotient;
    case Op::remainder: return divide_down(a, b).remainder;
    case Op::maximum: return larger(a, b);
    case Op::minimum: return smaller(a, b);
    case Op::equal: return a == b;
    case Op::less: return a < b;
    case Op::less_equal: return a <= b;
    default: fail_no_kernel(op, dtype);
  }
}

double apply(Op op, DType dtype, double a, double b) {
  switch (op) {
    case Op::negative: return -a;
    case Op::abs: return std::fabs(a);
    case Op::floor: return std::floor(a);
    case Op::ceil: return std::ceil(a);
    case Op::round: return std::nearbyint(a);
    case Op::sqrt: return std::sqrt(a);
    case Op::exp: return std::exp(a);
    case Op::expm1: return std::expm1(a);
    case Op::log: return std::log(a);
    case Op::log1p: return std::log1p(a);
    case Op::tanh: return std::tanh(a);
    case Op::erf: return std::erf(a);
    case Op::sin: return std::sin(a);
    case Op::cos: return std::cos(a);
    case Op::pow: return std::pow(a, b);
    case Op::atan2: return std::atan2(a, b);
    case Op::divide: return a / b;
    case Op::subtract: return a - b;
    default: return apply_generic(op, dtype, a, b);
  }
}

int64_t apply(Op op, DType dtype, int64_t a, int64_t b) {
  const auto negate = [](int64_t value) { return times(value, int64_t{-1}); };
  const bool shifts_all_out = b < 0 || b >= 8 * size_of(dtype);
  switch (op) {
    case Op::negative: return negate(a);
    case Op::abs: return a < 0 ? negate(a) : a;
    case Op::subtract: return plus(a, negate(b));
    case Op::bitwise_and: return a & b;
    case Op::bitwise_or: return a | b;
    case Op::bitwise_xor: return a ^ b;
    case Op::left_shift: return shifts_all_out ? 0 : a << b;
    case Op::right_shift: return a >> (shifts_all_out ? 63 : b);
    default: return apply_generic(op, dtype, a, b);
  }
}

}  // namespace

Array elementwise(Op op, Operands operands, const TensorType& type) {
  if (op == Op::bitcast) return {type, operands[0]->data()};

  std::vector<Array> in;
  for (const Array* operand : operands) in.push_back(broadcast(*operand, type.shape));
  Array out(type);
  const int64_t count = out.size();

  if (op == Op::where) {
    for (int64_t i = 0; i < count; ++i) out.copy_element(i, in[0].get<bool>(i) ? in[1] : in[2], i);
  } else if (op == Op::threefry) {
    for (int64_t i = 0; i < count; ++i) {
      const auto word = [&](size_t operand) { return in[operand].get<uint32_t>(i); };
      out.set(i, threefry(word(0), word(1), word(2), word(3)));
    }
  } else {
    // A unary op is given its operand twice and ignores the second.
    const Array& a = in.front();
    const Array& b = in.back();
    with_number_type(a.dtype(), [&]<class Number>() {
      for (int64_t i = 0; i < count; ++i)
        out.set(i, apply(op, a.dtype(), a.get<Number>(i), b.get<Number>(i)));
    });
  }
  return out;
}

}  // namespace weft::detail::reference
