#include <weft/core/ops/fail_if.h>
#include <weft/graph/inspect/profile.h>
#include <weft/graph/transforms/control_flow.h>
#include <weft/graph/transforms/grad.h>
#include <weft/io/safetensors.h>
#include <weft/optim/schedules.h>

#include "io/files.h"
#include "optim/training.h"

namespace weft::test {
namespace {

using namespace optim;
using testing::ElementsAre;

/// How often kernels whose names hold `part` were launched on `shape`.
int64_t launches(const Profile& profile, std::string_view part, std::string_view shape) {
  int64_t total = 0;
  for (const Profile::Row& row : profile.rows) {
    if (row.name.find(part) != std::string::npos && row.shapes.find(shape) != std::string::npos)
      total += row.calls;
  }
  return total;
}

TEST(Optimizer, NamesSlotsByRuleAndParameter) {
  const Affine model;

  EXPECT_THAT(paths_in(state(Optimizer(model, chain(clip_by_global_norm(1.0), adamw())))),
              ElementsAre("count", "slots.adam.weight.m", "slots.adam.weight.v", "slots.adam.bias.m",
                          "slots.adam.bias.v"));
  EXPECT_EQ(paths_in(state(Optimizer(model, sgd({.momentum = 0.9})))),
            paths_in(state(Optimizer(model, sgd({.momentum = 0.9, .weight_decay = 0.1})))));
}

TEST(Optimizer, NumbersARuleThatIsUsedTwiceAndTakesTheNameThatItIsGiven) {
  struct KeepsOne {
    static Tensor init(const Tensor& param) { return param; }
    static Tensor update(const Tensor& grad, Tensor& /*slot*/, const Step& /*step*/) { return grad; }
  };
  const Transformation rules =
      chain(per_tensor(KeepsOne{}), per_tensor(KeepsOne{}), per_tensor(KeepsOne{}, "mine"));

  EXPECT_THAT(paths_in(state(Optimizer(Affine(), rules, path("bias")))),
              ElementsAre("count", "slots.keeps_one.bias", "slots.keeps_one_2.bias", "slots.mine.bias"));
  EXPECT_ERROR(per_tensor(KeepsOne{}, "a.b"), "\"a.b\"", "dot");
}

TEST(Optimizer, GivesFrozenParametersNoSlotsDecayOrGradientWork) {
  struct Tagger {
    Param embedding{full({4, 3}, 0.5)};
    Param head{full({7, 3}, 0.25)};
  };
  const Tagger model;
  const Filter trained = path("embedding");
  const Optimizer optimizer(model, adamw({.learning_rate = 0.01, .weight_decay = 0.1}), trained);
  const auto step = jit([&](const Tensor& ids) {
    const auto loss = [&] { return sum(linear(model.embedding.value()[ids], model.head.value())); };
    optimizer.update(model, grad(model, trained, loss));
  });
  double expected = 0.5;

  for (int i = 0; i < 10; ++i) {
    step(arange(4));
    expected -= 0.01 * (1 + 0.1 * expected);
  }

  EXPECT_THAT(model.head.value(), IsExactly(full({7, 3}, 0.25)));
  EXPECT_THAT(model.embedding.value(), IsClose(full({4, 3}, expected)));
  EXPECT_THAT(paths_in(state(optimizer)),
              ElementsAre("count", "slots.adam.embedding.m", "slots.adam.embedding.v"));
  // Even before dead code is dropped, only the forward product and the one back to the embedding are there.
  const std::string graph = to_string(step.trace(arange(4)));
  int products = 0;
  for (const std::string_view op : {"= matmul", "= linear"}) {
    for (size_t at = graph.find(op); at != std::string::npos; at = graph.find(op, at + 1)) ++products;
  }
  EXPECT_EQ(products, 2) << graph;
}

TEST(Optimizer, KeepsF32SlotsForSixteenBitParameters) {
  for (const DType dtype : {DType::bf16, DType::f16}) {
    const std::array model{Param(ones({2}, dtype))};
    const Optimizer optimizer(model, adam({.learning_rate = 0.25}));

    optimizer.update(model, {{"0", cast(tensor<float>({0, 1}), dtype)}});

    EXPECT_THAT(model[0].value(), IsTensor(dtype, {2}, {1, 0.75}, kExact));
    EXPECT_THAT(state(optimizer).at("slots.adam.0.v"), IsTensor(DType::f32, {2}, {0, 0.001}));
  }
}

TEST(Optimizer, CountsAndSmallStepsSurviveSixteenBitArithmetic) {
  const Param weight(number(1));
  const Optimizer optimizer(weight, adam());
  const auto step = jit([&] {
    optimizer.update(weight, grad(weight, [&] { return cast(weight.value(), DType::bf16) * 0.1; }));
  });

  for (int i = 0; i < 1000; ++i) step();

  EXPECT_THAT(optimizer.count(), IsTensor(DType::i32, {}, {1000}));
  EXPECT_THAT(weight.value(), IsTensor(DType::f32, {}, {0}, Tolerance{1e-3}));
}

struct Cost {
  int64_t passes;  // over a parameter
  int64_t arena_bytes;
};

constexpr int64_t kParameterBytes = int64_t{96} * 70 * 4;

Cost cost_of(const Transformation& transformation) {
  const auto matrix = [] { return Param(ones({96, 70})); };
  const std::array model{matrix(), matrix(), matrix()};
  const Optimizer optimizer(model, transformation);
  const State grads = state(clone(model));
  const auto step = jit([&] { optimizer.update(model, grads); });
  step();
  return {launches(profile(step), "", "96, 70") / std::ssize(model), step.stats().arena_bytes};
}

TEST(Optimizer, AnElementwiseOptimizerIsOneLoopThatWritesInPlace) {
  for (const Transformation& transformation :
       {adamw({.learning_rate = warmup_cosine_schedule({0.1, 5, 20})}),
        sgd({.momentum = 0.9, .nesterov = true}), adagrad(), rmsprop({.momentum = 0.9, .centered = true}),
        chain(clip_by_value(1.0), lion())}) {
    const Cost cost = cost_of(transformation);
    EXPECT_EQ(cost.passes, 1);
    EXPECT_LT(cost.arena_bytes, kParameterBytes);
  }
}

TEST(Optimizer, WritesInPlaceBehindAGate) {
  EXPECT_LT(cost_of(chain(skip_if_nonfinite(), adamw())).arena_bytes, kParameterBytes);
  EXPECT_LT(cost_of(chain(accumulate(2), adamw())).arena_bytes, kParameterBytes);
}

using Checkpoint = InTemporaryFolder;

TEST_F(Checkpoint, ResumesBitForBit) {
  const Transformation transformation = adamw({.learning_rate = warmup_cosine_schedule({0.1, 5, 20})});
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

  EXPECT_THAT(state(optimizer).at("slots.custom.weight.0"), HasValues({2 + 2 + 3 + 4, 3 + 3 + 4 + 5}));
  EXPECT_THAT(state(optimizer).at("slots.custom.bias.1"), HasValues({0 + 1 + 2}));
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

TEST(PerTensor, RunsOnlyTheBranchThatIsTaken) {
  const Custom rule{[](const Tensor& grad, Custom::Slots& slots, const Step& step) {
    slots[0] = cond(remainder(step.count, 4) == 0, [&] { return tanh(grad); }, [&] { return slots[0]; });
    return slots[0];
  }};
  const Affine model;
  const Optimizer optimizer(model, per_tensor(rule));
  const auto step = jit([&](const State& grads) { optimizer.update(model, grads); });

  const Profile eight_steps = profile([&] {
    for (int i = 0; i < 8; ++i) step(affine_grads(i, 0));
  });

  EXPECT_EQ(launches(eight_steps, "tanh", ""), 2 * 2);
  EXPECT_THAT(model.weight.value(), HasValues({2 + 4 * std::tanh(4), 3 + 4 * std::tanh(4)}));
}

TEST(PerTensor, MayRefuseAStepWhichThenChangesNothing) {
  const Custom rule{[](const Tensor& grad, Custom::Slots&, const Step&) {
    fail_if(grad > 5, "too steep");
    return grad;
  }};
  const Affine model;
  const Optimizer optimizer(model, per_tensor(rule));
  const auto step = jit([&](const State& grads) { optimizer.update(model, grads); });

  step(affine_grads(1, 5));

  EXPECT_TRUE(throws<ValueError>([&] { step(affine_grads(1, 6)); }, {"too steep"}));
  EXPECT_THAT(model.weight.value(), HasValues({3, 4}, kExact));
  EXPECT_ERROR(fail_if(number(1), ""), "fail_if", "must be bool");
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
  EXPECT_ERROR(run(widens), "\"slots.custom.weight.1\"", "from f32[] to f32[2]");
  EXPECT_ERROR(run(grows), "init made 2 slots", "left 3");
}

TEST(WholeTree, SeesEveryPathBetweenPerTensorRules) {
  struct Crossed {
    bool forgets_bias;
    State update(const State& grads, const TreeStep& step) const {
      State updates{{"weight", grads.at("bias") * step.params.at("bias")}};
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

TEST(WholeTree, KeepsSlotsAndMayHoldAnUpdateBack) {
  struct OnlyNewLows {
    struct Slots {
      Tensor lowest;
    };
    static Slots init(const State& /*params*/) { return {number(100)}; }
    static Gated update(const State& grads, Slots& slots, const TreeStep& /*step*/) {
      const Tensor is_lower = global_norm(grads) < slots.lowest;
      slots.lowest = minimum(slots.lowest, global_norm(grads));
      return {grads, is_lower};
    }
  };
  const Affine model;
  const Optimizer optimizer(model, chain(whole_tree(OnlyNewLows{}), sgd({.learning_rate = 1.0})));
  const auto step = jit([&](const State& grads) { optimizer.update(model, grads); });

  for (const double g : {4, 5, 1, 2}) step(affine_grads(g, g));

  EXPECT_THAT(model.bias.value(), HasValues({10 - 4 - 1, 20 - 4 - 1}));
  EXPECT_THAT(state(optimizer).at("slots.only_new_lows.lowest"), HasValues({2}));
  EXPECT_THAT(optimizer.count(), HasValues({2}));
}

}  // namespace
}  // namespace weft::test
