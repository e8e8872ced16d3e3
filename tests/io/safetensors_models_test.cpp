#include <weft/weft.h>

#include "io/files.h"
#include "support/matchers.h"

namespace weft::test {
namespace {

using SavedModel = InTemporaryFolder;

struct Tied {
  Param a, b;
};

Tensor scalar(float value) { return tensor<float>({value}, {}); }

Tied make_tied(float value) {
  const Param weight(scalar(value));
  return {.a = weight.share(), .b = weight.share()};
}

/// One step of gradient descent on a * b. From a tied 2 the gradient is 4, which leads to 1.6.
Tensor descend(Tied& model) {
  const auto [loss, grads] = value_and_grad(model, [&] { return model.a.value() * model.b.value(); });
  model.a.assign(model.a.value() - 0.1 * grads.at("a"));
  return loss;
}

void expect_both(const Tied& model, double value) {
  EXPECT_THAT(model.a.value(), HasValues({value}));
  EXPECT_THAT(model.b.value(), HasValues({value}));
}

TEST_F(SavedModel, ATiedWeightIsStoredOnceAndIsStillTiedWhenLoaded) {
  io::save_safetensors(file, state(make_tied(2)));
  const State saved = io::load_safetensors(file);
  ASSERT_EQ(saved.size(), 1);

  Tied model = make_tied(0);
  update(model, saved);
  descend(model);

  expect_both(model, 1.6);
}

TEST_F(SavedModel, ACompiledStepSeesLoadedWeightsAndLeavesTheLoadedStateAlone) {
  io::save_safetensors(file, state(make_tied(2)));
  const State saved = io::load_safetensors(file);
  Tied model = make_tied(5);
  auto step = jit([](Tied& tied) { return descend(tied); });
  step(model);

  load(model, saved);
  step(model);

  expect_both(model, 1.6);
  EXPECT_THAT(saved.at("a"), HasValues({2}));
  EXPECT_EQ(step.stats().compiles, 1);
}

TEST_F(SavedModel, ATiedWeightLoadsFromEitherPathOrFromBothIfTheyAgree) {
  for (const State& saved :
       {State{{"a", scalar(2)}}, State{{"b", scalar(2)}}, State{{"a", scalar(2)}, {"b", scalar(2)}}}) {
    io::save_safetensors(file, saved);
    Tied updated = make_tied(0);
    Tied loaded = make_tied(0);

    update(updated, io::load_safetensors(file));
    load(loaded, io::load_safetensors(file));

    expect_both(updated, 2);
    expect_both(loaded, 2);
  }
}

TEST_F(SavedModel, ATiedWeightUnderNeitherPathIsAnErrorNamingBoth) {
  io::save_safetensors(file, {});
  Tied model = make_tied(7);
  EXPECT_ERROR(load(model, io::load_safetensors(file)), "\"a\"", "\"b\"");
}

TEST_F(SavedModel, TiedPathsThatDisagreeAreAnErrorNamingBoth) {
  io::save_safetensors(file, {{"a", scalar(2)}, {"b", scalar(3)}});
  Tied model = make_tied(7);

  EXPECT_ERROR(update(model, io::load_safetensors(file)), "\"a\"", "\"b\"");
  EXPECT_ERROR(load(model, io::load_safetensors(file)), "\"a\"", "\"b\"");
  expect_both(model, 7);
}

TEST_F(SavedModel, LinearSharesPyTorchsNamesAndLayout) {
  nn::Linear linear(2, 2, Rngs(0));
  load(linear, io::load_safetensors(fixture("linear.safetensors")));

  // Weight [[1, 2], [3, 4]] and bias [5, 6]. A missed transpose would give [9, 12].
  EXPECT_THAT(linear(ones({2})), HasValues({8, 13}));

  io::save_safetensors(file, state(linear));
  const State saved = io::load_safetensors(file);
  EXPECT_EQ(saved.size(), 2);
  EXPECT_THAT(saved.at("weight"), IsTensor(DType::f32, {2, 2}, {1, 2, 3, 4}));
  EXPECT_THAT(saved.at("bias"), IsTensor(DType::f32, {2}, {5, 6}));
}

}  // namespace
}  // namespace weft::test
