#include <weft/core/ops.h>
#include <weft/graph/transforms/grad.h>
#include <weft/graph/transforms/jit.h>
#include <weft/optim/optimizer.h>
#include <weft/optim/optimizers.h>
#include <weft/optim/rules.h>
#include <weft/optim/schedules.h>

#include <cmath>
#include <numbers>

#include "support/matchers.h"

// The expected values come from PyTorch's documented algorithms, written out in doubles.
namespace weft::test {
namespace {

using namespace optim;

/// One element of a parameter during the update numbered `t`, from 1.
struct Element {
  double w = 0;
  bool is_matrix = false;
  double g = 0;
  double norm = 0;  // of all the gradients
  double t = 0;
  double m = 0;
  double v = 0;

  double adam(double b1 = 0.9, double b2 = 0.999, double eps = 1e-8) {
    m = b1 * m + (1 - b1) * g;
    v = b2 * v + (1 - b2) * g * g;
    return m / (1 - std::pow(b1, t)) / (std::sqrt(v / (1 - std::pow(b2, t))) + eps);
  }
};

/// Takes 20 steps down sum(sin(w) + w * w / 2), eagerly and compiled. `descent` gives what each subtracts.
void expect_follows(const Transformation& transformation, double (*descent)(Element&)) {
  std::vector<Element> elements{{1.5, true}, {-2, true}, {0.25, true}, {3, true}, {2}, {-3.5}};
  for (int t = 1; t <= 20; ++t) {
    double norm = 0;
    for (Element& e : elements) norm = std::hypot(norm, e.g = std::cos(e.w) + e.w);
    for (Element& e : elements) {
      e.norm = norm;
      e.t = t;
      const double change = descent(e);
      e.w -= change;
    }
  }
  std::vector<double> expected(elements.size());
  std::ranges::transform(elements, expected.begin(), &Element::w);

  for (const DType dtype : {DType::f32, DType::f64}) {
    for (const bool is_compiled : {false, true}) {
      const std::array model{Param(cast(tensor<float>({1.5, -2, 0.25, 3}, {2, 2}), dtype)),
                             Param(cast(tensor<float>({2, -3.5}), dtype))};
      const auto all = [&] { return concatenate({reshape(model[0].value(), {4}), model[1].value()}, 0); };
      const Optimizer optimizer(model, transformation);
      const auto step = [&] {
        optimizer.update(model, grad(model, [&] { return sum(sin(all()) + square(all()) / 2); }));
      };
      const auto compiled = jit(step);
      for (int t = 0; t < 20; ++t) is_compiled ? compiled() : step();
      EXPECT_THAT(all(), IsTensor(dtype, {6}, expected)) << dtype << (is_compiled ? " compiled" : " eager");
    }
  }
}

TEST(Sgd, Plain) {
  expect_follows(sgd({.learning_rate = 0.05}), [](Element& e) { return 0.05 * e.g; });
}

TEST(Sgd, MomentumIncludesTheWeightDecay) {
  expect_follows(sgd({.learning_rate = 0.02, .momentum = 0.9, .weight_decay = 0.1}),
                 [](Element& e) { return 0.02 * (e.m = 0.9 * e.m + e.g + 0.1 * e.w); });
}

TEST(Sgd, Nesterov) {
  expect_follows(sgd({.learning_rate = 0.02, .momentum = 0.8, .nesterov = true}),
                 [](Element& e) { return 0.02 * (e.g + 0.8 * (e.m = 0.8 * e.m + e.g)); });
}

TEST(Adam, Defaults) {
  expect_follows(adam(), [](Element& e) { return 1e-3 * e.adam(); });
}

TEST(Adam, WithNoFirstMomentAndALargeEpsilon) {
  expect_follows(adam({0.05, 0, 0.5, 0.1}), [](Element& e) { return 0.05 * e.adam(0, 0.5, 0.1); });
}

TEST(Adamw, DecaysOutsideTheMoments) {
  expect_follows(adamw({.learning_rate = 0.05}), [](Element& e) { return 0.05 * (e.adam() + 0.01 * e.w); });
}

TEST(Adamw, CanSpareVectors) {
  expect_follows(adamw({.learning_rate = 0.03, .weight_decay = 0.5, .decay_vectors = false}),
                 [](Element& e) { return 0.03 * (e.adam() + (e.is_matrix ? 0.5 * e.w : 0)); });
}

TEST(Clipping, ScalesAllGradientsAlikeUntilTheyAreSmall) {
  expect_follows(chain(clip_by_global_norm(3.0), sgd({.learning_rate = 0.1})),
                 [](Element& e) { return 0.1 * e.g * std::min(1.0, 3 / e.norm); });
}

TEST(Schedules, DriveTheLearningRateFromCountZero) {
  expect_follows(sgd({.learning_rate = warmup(4, 0.125)}),
                 [](Element& e) { return 0.125 * std::min(1.0, (e.t - 1) / 4) * e.g; });
}

TEST(Schedules, FollowTheirCurvesAndThenStay) {
  const auto at = [](const Schedule& schedule, int count) {
    return schedule(full({}, count)).item<double>();
  };
  const auto wave = [](double done) { return (1 + std::cos(std::numbers::pi * std::min(done, 1.0))) / 2; };
  for (int count = 0; count < 20; ++count) {
    EXPECT_NEAR(at(linear_schedule({1, 0.2, 8}), count), std::max(1 - 0.1 * count, 0.2), 1e-6);
    EXPECT_NEAR(at(cosine_schedule({1, 0.2, 8}), count), 0.2 + 0.8 * wave(count / 8.0), 1e-6);
    EXPECT_NEAR(at(warmup_cosine({1, 5, 15, 0.1}), count),
                count < 5 ? count / 5.0 : 0.1 + 0.9 * wave((count - 5) / 10.0), 1e-6);
    EXPECT_EQ(at(warmup(0, 0.5), count), 0.5);
  }
}

TEST(Options, AreCheckedWhenTheyAreGiven) {
  EXPECT_ERROR(sgd({.learning_rate = -1.0}), "learning_rate is -1");
  EXPECT_ERROR(sgd({.momentum = 1}), "momentum is 1");
  EXPECT_ERROR(sgd({.nesterov = true}), "nesterov", "momentum is 0");
  EXPECT_ERROR(adam({.b1 = -0.1}), "b1 is -0.1");
  EXPECT_ERROR(adam({.b2 = 1}), "b2 is 1");
  EXPECT_ERROR(adam({.eps = -1}), "eps is -1");
  EXPECT_ERROR(adamw({.weight_decay = std::nan("")}), "weight_decay");
  EXPECT_ERROR(clip_by_global_norm(-1.0), "max_norm is -1");
  EXPECT_ERROR(Hyper(ones({2})), "[2]", "one number");
  EXPECT_ERROR(Hyper(Schedule()), "empty");
  EXPECT_ERROR(Hyper([](const Tensor&) { return ones({2}); }).at(full({}, 0)), "schedule's value", "[2]");
  EXPECT_ERROR(warmup(1, Schedule()), "warmup", "empty");
  EXPECT_ERROR(linear_schedule({.steps = -1}), "steps is -1");
  EXPECT_ERROR(warmup_cosine({.peak = 1, .warmup_steps = 5, .total_steps = 4}), "total_steps is 4");
}

}  // namespace
}  // namespace weft::test
