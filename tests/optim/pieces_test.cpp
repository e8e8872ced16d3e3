#include <weft/graph/transforms/grad.h>
#include <weft/optim/averaging.h>

#include <limits>

#include "optim/training.h"

namespace weft::test {
namespace {

using namespace optim;
using testing::ElementsAre;
using Pieces = EagerAndCompiled;

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kInfinity = std::numeric_limits<double>::infinity();

Transformation descend() { return sgd({.learning_rate = 1.0}); }

void expect_same(const State& actual, const State& expected) {
  for (const auto& [path, value] : expected) EXPECT_THAT(actual.at(path), IsExactly(value)) << path;
}

INSTANTIATE_TEST_SUITE_P(Compiled, Pieces, testing::Bool());

TEST_P(Pieces, AccumulationWeighsBatchesByTheirExamples) {
  const Optimizer optimizer(model, chain(accumulate(2), descend()));
  const auto learn_from = [&](const Tensor& tokens) {
    const State grads = grad(model, [&] { return mean(model.weight.value()[0] * tokens); });
    step(optimizer, grads, static_cast<double>(tokens.size()));
  };

  learn_from(tensor<float>({1}));
  EXPECT_THAT(model.weight.value(), HasValues({2, 3}, kExact));
  learn_from(tensor<float>({3, 3, 3}));
  EXPECT_THAT(model.weight.value(), HasValues({2 - 2.5, 3}));
  learn_from(tensor<float>({1, 1}));
  learn_from(tensor<float>({2, 2}));

  EXPECT_THAT(model.weight.value(), HasValues({2 - 2.5 - 1.5, 3}));
  EXPECT_THAT(optimizer.count(), HasValues({2}));
}

TEST_P(Pieces, AccumulationPassesOverABatchOfNoExamples) {
  const Optimizer optimizer(model, chain(accumulate(3), descend()));

  step(optimizer, affine_grads(kNan, kNan), 0);
  step(optimizer, affine_grads(1, 2), 5);
  step(optimizer, affine_grads(kNan, kNan), 0);

  EXPECT_THAT(model.bias.value(), HasValues({8, 18}));
  EXPECT_ERROR(optimizer.update(model, affine_grads(1, 1), -1), "examples is -1");
  EXPECT_ERROR(optimizer.update(model, affine_grads(1, 1), ones({2})), "examples has shape [2]");
}

TEST_P(Pieces, ASkippedStepLeavesNoTrace) {
  const Transformation rule = adamw({.learning_rate = 0.1});
  const Affine undisturbed;
  const Optimizer plain(undisturbed, rule);
  const Optimizer skipping(model, chain(skip_if_nonfinite(), rule));

  for (const double g : {1.0, kNan, -kInfinity, -2.0}) step(skipping, affine_grads(1, g));
  for (const double g : {1.0, -2.0}) plain.update(undisturbed, affine_grads(1, g));

  expect_same(state(std::tie(model, skipping)), state(std::tie(undisturbed, plain)));
  EXPECT_THAT(skipping.slots("skip_if_nonfinite").at("skipped"), HasValues({2}));
  EXPECT_THAT(skipping.slots("skip_if_nonfinite").at("consecutive"), HasValues({0}));
}

TEST_P(Pieces, SkippingGivesUpAfterTooManyStepsInARow) {
  const Optimizer optimizer(model, chain(skip_if_nonfinite({.max_consecutive = 2}), descend()));

  for (const double g : {kNan, 1.0, kNan, kNan}) step(optimizer, affine_grads(1, g));

  EXPECT_ERROR(step(optimizer, affine_grads(1, kNan)), "skip_if_nonfinite", "\"bias\"");
  EXPECT_THAT(model.weight.value(), HasValues({1, 2}, kExact));
}

TEST_P(Pieces, GatesNest) {
  const Optimizer optimizer(model, chain(skip_if_nonfinite(), accumulate(2), check_finite(), descend()));

  for (const double g : {1.0, kNan, 3.0}) step(optimizer, affine_grads(g, 0));

  EXPECT_THAT(model.weight.value(), HasValues({0, 1}));
}

TEST_P(Pieces, AGradientThatIsNotFiniteIsReportedByPathAndChangesNothing) {
  const Optimizer optimizer(model, chain(momentum(), clip_by_global_norm(1.0), check_finite(), adam()));
  step(optimizer, affine_grads(1, 1));
  const State before = state(clone(std::tie(model, optimizer)));

  EXPECT_TRUE(throws<ValueError>([&] { step(optimizer, affine_grads(1, kNan)); }, {"\"bias\"", "NaN"}));
  EXPECT_ERROR(step(optimizer, affine_grads(kInfinity, 1)), "\"weight\"");

  expect_same(state(std::tie(model, optimizer)), before);
}

TEST_P(Pieces, TheLargestGradientsAreFinite) {
  const Optimizer optimizer(model, chain(check_finite(), clip_by_value(1.0), descend()));

  step(optimizer, affine_grads(3e38, -3e38));

  EXPECT_THAT(model.bias.value(), HasValues({11, 21}, kExact));
}

TEST_P(Pieces, NoOptimizerMovesOnZeroGradients) {
  for (const Transformation& rule : {sgd({.momentum = 0.9}), adam(), adagrad(), rmsprop({.centered = true}),
                                     adafactor(), lion(), lamb(), chain(clip_by_rms(0.0), descend())}) {
    step(Optimizer(model, chain(clip_by_global_norm(1.0), rule)), affine_grads(0, 0));
    EXPECT_THAT(model.weight.value(), HasValues({2, 3}, kExact));
  }
}

TEST_P(Pieces, AveragesBeginAsPlainMeansAndThenDecay) {
  const Optimizer optimizer(model, chain(descend(), average_weights({.decay = 0.75, .start = 1})));

  for (int i = 0; i < 5; ++i) step(optimizer, affine_grads(0, 1));
  EXPECT_THAT(averaged_weights(optimizer).at("bias"), HasValues({(8 + 7 + 6 + 5) / 4.0, 16.5}));
  step(optimizer, affine_grads(0, 1));

  EXPECT_THAT(averaged_model(model, optimizer).bias.value(), HasValues({0.75 * 6.5 + 0.25 * 4, 15.875}));
  EXPECT_THAT(model.bias.value(), HasValues({4, 14}, kExact));
  EXPECT_ERROR(averaged_weights(Optimizer(model, adam())), "\"average\"", "adam");
}

TEST(Masks, KeepSlotsOnlyForWhatTheyChoose) {
  const Optimizer optimizer(Affine(), partition({{path("bias"), adam()}, {everything, lion()}}));

  EXPECT_THAT(paths_in(state(optimizer)),
              ElementsAre("count", "slots.lion.weight.m", "slots.adam.bias.m", "slots.adam.bias.v"));
}

TEST(Masks, ThatWouldLeaveAParameterWithoutARuleAreRefused) {
  const Affine model;

  EXPECT_ERROR(Optimizer(model, chain(masked(path("baes"), momentum()), sgd())), "baes", "chooses nothing");
  EXPECT_ERROR(Optimizer(model, masked(path("bias"), sgd())), "no rule applies to \"weight\"");
  EXPECT_ERROR(Optimizer(model, partition({{path("bias"), sgd()}})), "no group chooses \"weight\"");
  EXPECT_ERROR(masked(path("bias"), accumulate(2)), "accumulate", "chain it before");
}

}  // namespace
}  // namespace weft::test
