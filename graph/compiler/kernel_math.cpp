#include <weft/graph/compiler/kernel_math.h>

#include <limits>
#include <numbers>

// Polynomials that are not Taylor series are minimax fits (Lawson's algorithm) on the range given beside
// them.
namespace weft::detail {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr int kMantissaBits = 23;
constexpr int kExponentBias = 127;
// The high part has few enough bits that multiplying it by an exponent is exact.
constexpr double kLn2High = 0.693359375;
constexpr double kLn2Low = std::numbers::ln2 - kLn2High;

Expr polynomial(Expr x, std::initializer_list<double> highest_first) {
  Expr value = x.constant(*highest_first.begin());
  for (const double coefficient : std::span(highest_first).subspan(1))
    value = fma(value, x, x.constant(coefficient));
  return value;
}

/// exp(x) as 2^exponent * (1 + excess).
struct ExpParts {
  Expr exponent;  // i32
  Expr excess;

  explicit ExpParts(Expr x) {
    // Adding 1.5 * 2^23 rounds to a whole number, and leaves that number in the low bits.
    const Expr rounder = x.constant(0x1.8p23);
    const Expr shifted = fma(x, x.constant(std::numbers::log2e), rounder);
    const Expr whole = shifted - rounder;
    const Expr r = fma(whole, x.constant(-kLn2Low), fma(whole, x.constant(-kLn2High), x));
    const Expr word = shifted.bitcast(DType::i32);
    exponent = word - word.bits(0x4B400000);
    // (expm1(r) - r) / r^2 for |r| <= ln(2) / 2.
    excess =
        fma(polynomial(r, {0.00138825097, 0.00836658012, 0.0416672006, 0.166665435, 0.49999997}), r * r, r);
  }
};

/// For an exponent from -126 to 127.
Expr power_of_two(Expr exponent) { return ((exponent + kExponentBias) << kMantissaBits).bitcast(DType::f32); }

Expr exp(Expr x) {
  const ExpParts parts(x.clamp(-104, 89));
  // In two factors, so that overflow and underflow happen in the multiplication and not in the exponent's
  // bits.
  const Expr half = parts.exponent >> 1;
  return (parts.excess + 1) * power_of_two(half) * power_of_two(parts.exponent - half);
}

/// For x up to 88.
Expr bounded_expm1(Expr x) {
  const ExpParts parts(x);
  const Expr scale = power_of_two(parts.exponent);
  return fma(scale, parts.excess, scale - 1);
}

Expr expm1(Expr x) { return x.below(20).select(bounded_expm1(x.clamp(-20, 20)) | x.sign_bit(), exp(x)); }

Expr tanh(Expr x) {
  const Expr grown = bounded_expm1((x.abs() * 2).clamp(0, 20));
  return (grown / (grown + 2)) | x.sign_bit();
}

Expr log(Expr x) {
  const Expr is_denormal = x.below(0x1p-126);
  const Expr word = is_denormal.select(x * 0x1p23, x).bitcast(DType::i32);
  // x = 2^exponent * (1 + f), with 1 + f between sqrt(1/2), whose bits these are, and sqrt(2).
  const Expr exponent = (word - word.bits(0x3F3504F3)) >> kMantissaBits;
  const Expr f = (word - (exponent << kMantissaBits)).bitcast(DType::f32) - 1;
  // log(1 + f) = 2 atanh(s) = 2s + s * tail, and 2s = f - s * f keeps the leading term exact.
  const Expr s = f / (f + 2);
  const Expr z = s * s;
  const Expr tail = z * polynomial(z, {2.0 / 9, 2.0 / 7, 2.0 / 5, 2.0 / 3});
  const Expr whole = (exponent - (is_denormal & word.constant(23))).convert(DType::f32);
  const Expr finite = fma(whole, x.constant(kLn2High), fma(whole, x.constant(kLn2Low), fma(s, tail - f, f)));

  const Expr nonpositive =
      x.equals(0).select(x.constant(-kInfinity), x.constant(std::numeric_limits<double>::quiet_NaN()));
  return x.constant(0).below(x).select(x.below(kInfinity).select(finite, x), nonpositive);
}

Expr log1p(Expr x) {
  const Expr sum = x + 1;
  const Expr of_sum = log(sum);
  // What rounding took from the sum, times the logarithm's slope.
  const Expr corrected = of_sum + (x - (sum - 1)) / sum;
  return sum.equals(1).select(x, of_sum.abs().below(kInfinity).select(corrected, of_sum));
}

Expr erf(Expr x) {
  const Expr size = x.abs().clamp(0, 4);
  // erf(x) / x - 1 in x^2, for x <= 1.
  const Expr near = fma(size,
                        polynomial(size * size, {7.85386073e-05, -0.000801019371, 0.00518832775,
                                                 -0.0268538129, 0.112835854, -0.37612626, 0.128379166}),
                        size);
  // log(erfc(x)) in x - 1, for x from 1 to 4, past which erf rounds to 1.
  const ExpParts rest(polynomial(size - 1, {0.000166680155, -0.00176051201, 0.00981067773, -0.0414586402,
                                            -0.843127549, -2.63896608, -1.84960556}));
  const Expr far = x.constant(1) - (rest.excess + 1) * power_of_two(rest.exponent);
  return size.below(1).select(near, far) | x.sign_bit();
}

}  // namespace

Expr expand_function(Function function, Expr x) {
  if (x.type() != DType::f32) return x.call(function);
  switch (function) {
    case Function::exp: return exp(x);
    case Function::expm1: return expm1(x);
    case Function::log: return log(x);
    case Function::log1p: return log1p(x);
    case Function::tanh: return tanh(x);
    case Function::erf: return erf(x);
    default: return x.call(function);
  }
}

Expr expand_threefry(Expr key0, Expr key1, Expr counter0, Expr counter1) {
  static constexpr std::array kRotations{13, 15, 26, 6, 17, 29, 16, 24};
  constexpr int kRounds = 20;
  const std::array keys{key0, key1, key0 ^ key1 ^ key0.bits(0x1BD11BDA)};
  Expr x0 = counter0 + key0;
  Expr x1 = counter1 + key1;
  for (int round = 1; round < kRounds; ++round) {
    const int rotation = kRotations[(round - 1) % kRotations.size()];
    x0 = x0 + x1;
    const Expr high = x1 << rotation;
    x1 = (high | (x1 >> (32 - rotation))) ^ x0;
    if (round % 4 != 0) continue;
    const int injection = round / 4;
    x0 = x0 + keys[injection % 3];
    x1 = x1 + (keys[(injection + 1) % 3] + injection);
  }
  return x0 + x1 + keys[(kRounds / 4) % 3];  // the last round, as far as word 0 needs it
}

}  // namespace weft::detail
