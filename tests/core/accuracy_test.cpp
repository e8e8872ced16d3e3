#include <bit>
#include <cfloat>

#include "core/execution.h"

// The CPU back end's elementary functions against libm in f64.
namespace weft::test {
namespace {

using In = const TensorList&;

struct Elementary {
  std::string_view name;
  Tensor (*op)(const Tensor&);
  double (*exact)(double);
  double most_ulps;
};

constexpr std::array<Elementary, 13> kElementary{{
    {"exp", exp, [](double x) { return std::exp(x); }, 2},
    {"expm1", expm1, [](double x) { return std::expm1(x); }, 2},
    {"log", log, [](double x) { return std::log(x); }, 2},
    {"log1p", log1p, [](double x) { return std::log1p(x); }, 2},
    {"tanh", tanh, [](double x) { return std::tanh(x); }, 3},
    {"erf", erf, [](double x) { return std::erf(x); }, 3},
    {"sin", sin, [](double x) { return std::sin(x); }, 2},
    {"cos", cos, [](double x) { return std::cos(x); }, 2},
    {"tan", tan, [](double x) { return std::tan(x); }, 3},
    {"asin", asin, [](double x) { return std::asin(x); }, 4},
    {"acos", acos, [](double x) { return std::acos(x); }, 4},
    {"atan", atan, [](double x) { return std::atan(x); }, 2},
    {"sqrt", sqrt, [](double x) { return std::sqrt(x); }, 0.5},
}};

/// Floats of every sign and exponent, more of those near 1, and the neighbours of the usual thresholds.
std::vector<float> arguments() {
  std::vector<float> xs;
  for (uint32_t bits = std::bit_cast<uint32_t>(FLT_MIN); bits < std::bit_cast<uint32_t>(FLT_MAX);
       bits += 100'003) {
    xs.push_back(std::bit_cast<float>(bits));
  }
  Inputs source;
  for (const double range : {1.0, 5.0, 110.0}) {
    for (int i = 0; i < 10'000; ++i) xs.push_back(static_cast<float>(source.real(0, range)));
  }
  for (const float threshold :
       {1.0F, std::sqrt(0.5F), std::sqrt(2.0F), std::log(FLT_MAX), -std::log(FLT_MIN)}) {
    for (uint32_t offset = 0; offset < 64; ++offset) {
      xs.push_back(std::bit_cast<float>(std::bit_cast<uint32_t>(threshold) - 32 + offset));
    }
  }
  xs.insert(xs.end(), {0.0F, FLT_MAX, INFINITY, NAN});
  for (size_t i = 0, count = xs.size(); i < count; ++i) xs.push_back(-xs[i]);
  return xs;
}

/// The error in units of the spacing of floats at `exact`. A result that is flushed to zero has none.
double ulps_between(float actual, double exact) {
  const auto rounded = static_cast<float>(exact);
  if (std::isnan(exact) || std::isnan(actual)) return std::isnan(exact) == std::isnan(actual) ? 0 : kInf;
  if (std::isinf(rounded)) return actual == rounded ? 0 : kInf;
  if (std::abs(exact) < FLT_MIN) return std::abs(actual) <= FLT_MIN ? 0 : kInf;
  return std::abs(actual - exact) / std::ldexp(1.0, std::ilogb(exact) - 23);
}

TEST(Accuracy, ElementaryFunctionsAreWithinAFewUlpsEverywhere) {
  const std::vector<float> xs = arguments();
  on_each_isa([&] {
    for (const Elementary& function : kElementary) {
      const std::vector<float> ys = function.op(tensor(xs)).to_vector<float>();
      double worst = 0;
      float worst_at = 0;
      for (size_t i = 0; i < xs.size(); ++i) {
        const double error = ulps_between(ys[i], function.exact(xs[i]));
        if (error > worst) std::tie(worst, worst_at) = std::pair(error, xs[i]);
      }
      EXPECT_LE(worst, function.most_ulps) << function.name << " at " << worst_at;
    }
  });
}

TEST(Accuracy, F64IsNotComputedInF32) {
  const std::vector<double> xs{1e-200, 1e-9, 0.3, 1 + 1e-12, 2.5, 500};
  for (const Elementary& function : kElementary) {
    std::vector<double> expected;
    expected.reserve(xs.size());
    for (const double x : xs) expected.push_back(function.exact(x));
    EXPECT_THAT(function.op(tensor(xs)), HasValues(expected, Tolerance{0, 1e-15})) << function.name;
  }
}

TEST(Accuracy, ActivationsKeepTheirSmallTails) {
  constexpr Tolerance kRelative{0, 1e-6};
  const Tensor x = make(f32, {-80, -20, 20, 80});
  const auto gives = [&](Tensor (*op)(const Tensor&), const std::vector<double>& expected) {
    return always_gives([op](In in) { return op(in[0]); }, {x}, HasValues(expected, kRelative));
  };
  EXPECT_TRUE(gives(sigmoid, {1.8048514e-35, 2.0611536e-9, 1, 1}));
  EXPECT_TRUE(gives(softplus, {1.8048514e-35, 2.0611536e-9, 20, 80}));
  EXPECT_TRUE(gives(log_sigmoid, {-80, -20, -2.0611536e-9, -1.8048514e-35}));
}

TEST(SpecialValues, ActivationsSaturateAndPassNanOn) {
  const Tensor x = make(f32, {-1e30, 1e30, kInf, kNan});
  const auto gives = [&](Tensor (*op)(const Tensor&), const std::vector<double>& expected) {
    return always_gives([op](In in) { return op(in[0]); }, {x}, HasValues(expected));
  };
  for (const auto ramp : {relu, gelu, gelu_tanh, silu, softplus, mish})
    EXPECT_TRUE(gives(ramp, {0, 1e30, kInf, kNan}));
  EXPECT_TRUE(gives(sigmoid, {0, 1, 1, kNan}));
  EXPECT_TRUE(gives([](const Tensor& v) { return elu(v); }, {-1, 1e30, kInf, kNan}));
}

TEST(SpecialValues, ZerosKeepTheirSign) {
  using Unary = Tensor (*)(const Tensor&);
  const Tensor signed_zeros = make(f32, {0.0, -0.0});
  // The reciprocal makes a zero's sign visible.
  const auto gives = [&](Unary op, const std::vector<double>& reciprocals) {
    return always_gives([op](In in) { return 1 / op(in[0]); }, {signed_zeros}, HasValues(reciprocals));
  };
  for (const Unary odd : std::initializer_list<Unary>{sqrt, expm1, log1p, tanh, erf, sin, tan, asin, atan,
                                                      floor, ceil, round}) {
    EXPECT_TRUE(gives(odd, {kInf, -kInf}));
  }
  EXPECT_TRUE(gives([](const Tensor& x) { return -x; }, {-kInf, kInf}));
  EXPECT_TRUE(gives([](const Tensor& x) { return x + 0; }, {kInf, kInf}));
  EXPECT_TRUE(gives([](const Tensor& x) { return ceil(x - 0.25); }, {-kInf, -kInf}));
  EXPECT_TRUE(gives(abs, {kInf, kInf}));
}

TEST(SpecialValues, AreNotSimplifiedAway) {
  const Tensor x = make(f32, {kInf, kNan, 0});
  EXPECT_TRUE(always_gives([](In in) { return in[0] * 0; }, {x}, HasValues({kNan, kNan, 0})));
  EXPECT_TRUE(always_gives([](In in) { return in[0] - in[0]; }, {x}, HasValues({kNan, kNan, 0})));
  EXPECT_TRUE(always_gives([](In in) { return in[0] / in[0]; }, {x}, HasValues({kNan, kNan, kNan})));
  EXPECT_TRUE(always_gives([](In in) { return in[0] == in[0]; }, {x}, HasValues({1, 0, 1})));
}

TEST(SpecialValues, TheCpuFlushesDenormalsOnlyInsideItsKernels) {
  const Tensor smallest_normal = full({100}, FLT_MIN);
  EXPECT_THAT(smallest_normal * 0.5, IsExactly(zeros({100})));
  EXPECT_THAT(to(smallest_normal, Device::reference())[0] * 0.5, HasValues({0x1p-127}, kExact));
  // Those of f16 are normal numbers in the f32 that it is computed in.
  EXPECT_THAT(make(f16, {0x1p-14}) * 0.5, HasValues({0x1p-15}, kExact));

  const volatile float tiny = FLT_MIN;
  EXPECT_GT(tiny / 2, 0);
}

}  // namespace
}  // namespace weft::test
