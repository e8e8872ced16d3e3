#include <weft/core/ops.h>
#include <weft/nn/initializers.h>

#include <cmath>
#include <numbers>

#include "support/matchers.h"

namespace weft::test {
namespace {

namespace init = nn::init;

// A convolution's weight, so that the kernel counts in both fans.
constexpr double kFanIn = 50 * 4;
constexpr double kFanOut = 200 * 4;

Tensor draw(const nn::Initializer& initializer, DType dtype = DType::f32) {
  return initializer(random::key(0), {200, 50, 2, 2}, dtype);
}

/// Expects mean 0, this standard deviation, and a largest magnitude of so many standard deviations.
void expect_spread(const nn::Initializer& initializer, double expected_stddev,
                   const ::testing::Matcher<double>& reach) {
  const Tensor standardized = draw(initializer) / expected_stddev;
  EXPECT_NEAR(mean(standardized).item<double>(), 0, 0.02);
  EXPECT_NEAR(stddev(standardized).item<double>(), 1, 0.015);
  EXPECT_THAT(max(abs(standardized)).item<double>(), reach);
}

void expect_uniform(const nn::Initializer& initializer, double expected_stddev) {
  expect_spread(initializer, expected_stddev, ::testing::DoubleNear(std::numbers::sqrt3, 0.001));
}

void expect_normal(const nn::Initializer& initializer, double expected_stddev) {
  expect_spread(initializer, expected_stddev, ::testing::Gt(3.5));
}

/// The standard deviation of a standard normal that is cut off at -cutoff and cutoff.
double truncated_stddev(double cutoff) {
  const double density = std::exp(-cutoff * cutoff / 2) / std::sqrt(2 * std::numbers::pi);
  return std::sqrt(1 - 2 * cutoff * density / std::erf(cutoff / std::numbers::sqrt2));
}

TEST(Initializers, FillWithConstants) {
  const Tensor key = random::key(0);

  EXPECT_THAT(init::zeros()(key, {2}, DType::f32), IsTensor(DType::f32, {2}, {0, 0}));
  EXPECT_THAT(init::ones()(key, {2}, DType::bf16), IsTensor(DType::bf16, {2}, {1, 1}));
  EXPECT_THAT(init::constant(0.1)(key, {}, DType::f64), IsTensor(DType::f64, {}, {0.1}));
}

TEST(Initializers, UniformFillsItsRange) {
  const Tensor values = draw(init::uniform(2, 5));

  EXPECT_NEAR(min(values).item<double>(), 2, 0.001);
  EXPECT_NEAR(max(values).item<double>(), 5, 0.001);
}

TEST(Initializers, NormalHasItsStandardDeviation) { expect_normal(init::normal(0.02), 0.02); }

TEST(Initializers, TruncatedNormalIsCutOffInStandardDeviations) {
  expect_spread(init::truncated_normal(0.02, 1.5), 0.02 * truncated_stddev(1.5),
                ::testing::DoubleNear(1.5 / truncated_stddev(1.5), 0.005));
}

TEST(Initializers, XavierScalesWithBothFans) {
  expect_uniform(init::xavier_uniform(), std::sqrt(2 / (kFanIn + kFanOut)));
  expect_normal(init::xavier_normal(3), 3 * std::sqrt(2 / (kFanIn + kFanOut)));
}

TEST(Initializers, KaimingScalesWithOneFan) {
  expect_uniform(init::kaiming_uniform(), std::sqrt(2 / kFanIn));
  expect_normal(init::kaiming_normal(), std::sqrt(2 / kFanIn));
  expect_normal(init::kaiming_normal(1, init::Fan::out), std::sqrt(1 / kFanOut));
}

TEST(Initializers, LeCunHasVarianceOneOverFanIn) {
  expect_uniform(init::lecun_uniform(), std::sqrt(1 / kFanIn));
  expect_spread(init::lecun_normal(), std::sqrt(1 / kFanIn),
                ::testing::DoubleNear(2 / truncated_stddev(2), 0.005));
}

TEST(Initializers, GiveTheDTypeThatTheyAreAskedFor) {
  for (const auto& initializer : {init::normal(1), init::truncated_normal(1), init::xavier_uniform()}) {
    EXPECT_EQ(draw(initializer, DType::bf16).dtype(), DType::bf16);
    EXPECT_EQ(draw(initializer, DType::f64).dtype(), DType::f64);
  }
}

TEST(Initializers, SayWhatWouldWork) {
  EXPECT_ERROR(init::uniform(1, -1), "init::uniform", "[1, -1)", "lower one first");
  EXPECT_ERROR(init::truncated_normal(0, 0.02), "init::truncated_normal", "stddev is 0");
  EXPECT_ERROR(init::xavier_normal(-1), "init::xavier_normal", "gain is -1");
  EXPECT_ERROR(init::kaiming_normal()(random::key(0), {8}, DType::f32), "init::kaiming_normal", "[8]",
               "[out, in");
}

}  // namespace
}  // namespace weft::test
