#include <weft/graph/transforms/grad.h>
#include <weft/graph/transforms/jit.h>
#include <weft/io/safetensors.h>
#include <weft/optim/optimizer.h>
#include <weft/optim/optimizers.h>
#include <weft/optim/rules.h>
#include <weft/optim/schedules.h>

#include "graph/models.h"
#include "io/files.h"
#include "support/matchers.h"

namespace weft::test {
namespace {

using namespace optim;
using testing::ElementsAre;

/// Both parameters have the gradient [1, 1].
void train(const Affine& model, const Optimizer& optimizer) {
  optimizer.update(model, grad(model, [&] { return sum(model(ones({2}))); }));
}

TEST(Optimizer, NamesSlotsByLinkAndParameter) {
  const Affine model;

  EXPECT_THAT(
      paths_in(state(Optimizer(model, chain(clip_by_global_norm(1.0), adamw())))),
      ElementsAre("count", "slots.1.weight.m", "slots.1.weight.v", "slots.1.bias.m", "slots.1.bias.v"));
  EXPECT_EQ(paths_in(state(Optimizer(model, sgd({.momentum = 0.9})))),
            paths_in(state(Optimizer(model, sgd({.momentum = 0.9, .weight_decay = 0.1})))));
}

TEST(Optimizer, LeavesFrozenParametersWithoutSlotsOrDecay) {
  const Affine model;
  const Optimizer optimizer(model, adamw({.learning_rate = 0.1, .weight_decay = 0.1}), path("bias"));

  optimizer.update(model, {{"bias", ones({2})}});

  EXPECT_THAT(paths_in(state(optimizer)), ElementsAre("count", "slots.0.bias.m", "slots.0.bias.v"));
  EXPECT_THAT(model.weight.value(), HasValues({2, 3}, kExact));
  EXPECT_THAT(model.bias.value(), HasValues({9.8, 19.7}));
}

TEST(Optimizer, KeepsF32SlotsForSixteenBitParameters) {
  for (const DType dtype : {DType::bf16, DType::f16}) {
    const std::array model{Param(ones({2}, dtype))};
    const Optimizer optimizer(model, adam({.learning_rate = 0.25}));

    optimizer.update(model, {{"0", cast(tensor<float>({0, 1}), dtype)}});

    EXPECT_THAT(model[0].value(), IsTensor(dtype, {2}, {1, 0.75}, kExact));
    EXPECT_THAT(state(optimizer).at("slots.0.0.v"), IsTensor(DType::f32, {2}, {0, 0.001}));
  }
}

TEST(Optimizer, NewHyperparametersCompileNothing) {
  const auto step = jit(train);

  for (const double value : {0.0, 0.5, 0.9}) {
    const Affine model;
    step(model,
         Optimizer(model, adamw({.learning_rate = value, .b1 = value, .b2 = 0.5, .weight_decay = 0.5})));
    EXPECT_THAT(model.weight.value(), HasValues({2 - value * 2, 3 - value * 2.5}));
  }
  EXPECT_EQ(step.stats().compiles, 1);
}

TEST(Optimizer, ATensorHyperparameterIsItsOwnAndChangesWithoutTracing) {
  const Affine model;
  const Transformation shared = scale_by_learning_rate(number(1));
  Optimizer changed(model, shared);
  Optimizer other(model, shared);
  const auto step = jit(train);

  update(changed, {{"transformation.0.learning_rate", number(0.25)}});
  step(model, other);
  step(model, changed);
  update(changed, {{"transformation.0.learning_rate", number(0.125)}});
  step(model, changed);

  EXPECT_THAT(model.weight.value(), HasValues({2 - 1.375, 3 - 1.375}));
  EXPECT_EQ(step.stats().traces, 2);
}

using Checkpoint = InTemporaryFolder;

TEST_F(Checkpoint, ResumesBitForBit) {
  const Transformation transformation = adamw({.learning_rate = warmup_cosine({0.1, 5, 20})});
  const auto step = jit([](const Affine& model, const Optimizer& optimizer) {
    optimizer.update(model, grad(model, [&] { return sum(sin(model(ones({2})))); }));
  });
  const Affine model;
  const Optimizer optimizer(model, transformation);
  Affine resumed;
  Optimizer resumed_optimizer(resumed, transformation);

  for (int i = 0; i < 7; ++i) step(model, optimizer);
  io::save_safetensors(file, state(std::tie(model, optimizer)));
  for (int i = 0; i < 13; ++i) step(model, optimizer);
  load(std::tie(resumed, resumed_optimizer), io::load_safetensors(file));
  for (int i = 0; i < 13; ++i) step(resumed, resumed_optimizer);

  const State actual = state(std::tie(resumed, resumed_optimizer));
  for (const auto& [path, value] : state(std::tie(model, optimizer))) {
    EXPECT_THAT(actual.at(path), IsExactly(value)) << path;
  }
  EXPECT_THAT(resumed_optimizer.count(), IsTensor(DType::i32, {}, {20}));
}

TEST(Optimizer, RefusesAMismatchedModelOrGradientsAndChangesNothing) {
  const Affine model;
  const Optimizer optimizer(model, sgd());
  const Tensor g = ones({2});

  EXPECT_ERROR(Optimizer(model, sgd(), of<Cache>), "Optimizer", "of<Cache>", "no Param");
  EXPECT_ERROR(optimizer.update(model, {{"weight", g}}), "no gradient for \"bias\"");
  EXPECT_ERROR(optimizer.update(model, {{"weight", g}, {"bias", g}, {"x", g}}), "\"x\"", "does not train");
  EXPECT_ERROR(optimizer.update(model, {{"weight", g}, {"bias", ones({1})}}), "\"bias\"", "f32[1]", "f32[2]");
  EXPECT_ERROR(optimizer.update(model, {{"weight", g}, {"bias", arange(2)}}), "\"bias\"", "i32[2]");
  EXPECT_ERROR(optimizer.update(tied_product(1), {}), "no parameter \"weight\"");
  EXPECT_ERROR(optimizer.update(Affine{Param(ones({3}))}, {}), "\"weight\" is f32[3]", "was f32[2]");
  EXPECT_THAT(model.weight.value(), HasValues({2, 3}, kExact));
  EXPECT_THAT(optimizer.count(), HasValues({0}));
}

/// Slots of two shapes in a container, and a body that each test supplies.
struct Custom {
  using Slots = std::vector<Tensor>;
  Tensor (*body)(const Tensor& grad, Slots& slots, const Step& step);

  static Slots init(const Tensor& param) { return {param, zeros({})}; }
  Tensor update(const Tensor& grad, Slots& slots, const Step& step) const { return body(grad, slots, step); }
};

TEST(PerTensor, KeepsSlotsAndSeesTheParameterAndTheCount) {
  const Custom rule{[](const Tensor& grad, Custom::Slots& slots, const Step& step) {
    slots[0] = slots[0] + step.param;
    slots[1] = slots[1] + cast(step.count, DType::f32);
    return grad;
  }};
  const Affine model;
  const Optimizer optimizer(model, per_tensor(rule));

  train(model, optimizer);
  jit(train)(model, optimizer);
  train(model, optimizer);

  EXPECT_THAT(state(optimizer).at("slots.0.weight.0"), HasValues({2 + 2 + 3 + 4, 3 + 3 + 4 + 5}));
  EXPECT_THAT(state(optimizer).at("slots.0.bias.1"), HasValues({0 + 1 + 2}));
}

TEST(PerTensor, IsTracedOncePerDistinctShape) {
  static int traces;
  traces = 0;
  const Custom rule{[](const Tensor& grad, Custom::Slots&, const Step&) {
    ++traces;
    return grad;
  }};
  const Network model;

  Optimizer(model, per_tensor(rule)).update(model, state(model, of<Param>));

  EXPECT_EQ(traces, 2);
}

TEST(PerTensor, MustKeepTheTypesOfItsUpdateAndSlots) {
  const Affine model;
  const auto run = [&](decltype(Custom::body) body) {
    train(model, Optimizer(model, per_tensor(Custom{body})));
  };
  const auto reduces = [](const Tensor& g, Custom::Slots&, const Step&) { return sum(g); };
  const auto widens = [](const Tensor& g, Custom::Slots& slots, const Step&) { return slots[1] = g; };
  const auto grows = [](const Tensor& g, Custom::Slots& slots, const Step&) { return slots.emplace_back(g); };

  EXPECT_ERROR(run(reduces), "\"weight\"", "shape []", "[2]");
  EXPECT_ERROR(run(widens), "\"slots.0.weight.1\"", "from f32[] to f32[2]");
  EXPECT_ERROR(run(grows), "init made 2 slots", "left 3");
}

TEST(WholeTree, SeesEveryPathBetweenPerTensorRules) {
  struct Crossed {
    bool forgets_bias;
    State update(const State& grads, const State& params, const Tensor& /*count*/) const {
      State updates{{"weight", grads.at("bias") * params.at("bias")}};
      if (!forgets_bias) updates.set("bias", grads.at("weight"));
      return updates;
    }
  };
  const Affine model;

  train(model, Optimizer(model, chain(scale_by_learning_rate(2.0), whole_tree(Crossed{false}),
                                      scale_by_learning_rate(3.0))));

  EXPECT_ERROR(train(model, Optimizer(model, whole_tree(Crossed{true}))), "whole_tree", "\"bias\"");
  EXPECT_THAT(model.weight.value(), HasValues({2 + 60, 3 + 120}));
  EXPECT_THAT(model.bias.value(), HasValues({10 + 6, 20 + 6}));
}

}  // namespace
}  // namespace weft::test
