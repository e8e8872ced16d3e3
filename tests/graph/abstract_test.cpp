#include <weft/weft.h>

#include "support/matchers.h"

namespace weft::test {
namespace {

struct Net {
  nn::Linear up, down;
  nn::Dropout dropout;
  Cache memory;
  Tensor offset;

  Tensor operator()(const Tensor& x) const { return down(dropout(up(x))) + memory.value() + offset; }
};

Net make_net(const Rngs& rngs) {
  return {.up = {4, 32, rngs},
          .down = {32, 3, rngs},
          .dropout = {0.5, rngs},
          .memory = Cache(full({3}, 7.0)),
          .offset = arange(3, DType::f32)};
}

Net abstract_net(uint64_t seed) {
  const Rngs rngs(seed);
  return abstract([&] { return make_net(rngs); });
}

const auto forward = [](const auto& model, const Tensor& x) { return model(x); };

TEST(Abstract, DescribesAndPlansAModelLargerThanMemory) {
  constexpr int64_t kWidth = int64_t{1} << 20;  // a weight of 4 TiB
  const auto model = abstract([] { return nn::Linear(kWidth, kWidth, Rngs(0), {.bias = false}); });
  const Tensor x = abstract([] { return zeros({kWidth, kWidth}); });

  EXPECT_EQ(model.out_features(), kWidth);
  EXPECT_EQ(count_params(model), kWidth * kWidth);
  EXPECT_EQ(summary(model).bytes, 4 * kWidth * kWidth);
  EXPECT_EQ(jit(forward).trace(model, x).lower().compile().peak_bytes(), 3 * 4 * kWidth * kWidth);
}

TEST(Abstract, PlansATrainingStepAsForTheRealModel) {
  const auto step = jit([](Net& model, Optimizer& optimizer, const Tensor& x) {
    auto [loss, grads] = value_and_grad(model, [&] { return sum(model(x)); });
    optimizer.update(model, grads);
    return loss;
  });
  Net real = make_net(Rngs(0));
  Optimizer real_optimizer(real, optim::adamw({.learning_rate = 0.1}));
  Net model = abstract_net(0);
  Optimizer optimizer = abstract([&] { return Optimizer(model, optim::adamw({.learning_rate = 0.1})); });

  EXPECT_EQ(step.trace(model, optimizer, ones({8, 4})).lower().compile().peak_bytes(),
            step.trace(real, real_optimizer, ones({8, 4})).lower().compile().peak_bytes());

  load(model, state(real));
  load(optimizer, {}, {.allow_missing = true});
  for (int i = 0; i < 3; ++i) {
    EXPECT_THAT(step(model, optimizer, ones({8, 4})), IsClose(step(real, real_optimizer, ones({8, 4}))));
  }
}

TEST(Abstract, LeavesACapturedStreamWhereItWas) {
  const Rngs rngs(5);
  const Net model = abstract([&] { return make_net(rngs); });
  EXPECT_THAT(rngs(), IsExactly(Rngs(5)()));
}

TEST(Abstract, OnceLoadedItMatchesTheRealModelMaskForMask) {
  const Net real = make_net(Rngs(1));
  Net model = abstract_net(1);
  load(model, state(real, of<Param> || of<Tensor>));

  const Tensor x = ones({2, 4});
  EXPECT_THAT(model(x), IsExactly(real(x)));
  EXPECT_THAT(jit(forward)(model, x), IsClose(real(x)));
}

TEST(Abstract, ParametersThatTheStateLacksGetTheirInitialValues) {
  Net model = abstract_net(2);
  const LoadReport report = load(model, {{"up.bias", ones({32})}}, {.allow_missing = true});

  EXPECT_THAT(report.missing, ::testing::ElementsAre("up.weight", "down.weight", "down.bias", "offset"));
  EXPECT_THAT(model.up.bias->value(), IsExactly(ones({32})));
  EXPECT_THAT(model.down.weight.value(), IsClose(make_net(Rngs(2)).down.weight.value()));
  EXPECT_THAT(model.offset, HasValues({0, 1, 2}));
}

TEST(Abstract, LoadRunsNoInitializerThatItNeedNot) {
  struct Pair {
    Param loaded;
    Cache computed;
  };
  // The first initializer would throw if it ran.
  Pair model = abstract([] { return Pair{Param(ones({2})[tensor<int32_t>({9})]), Cache(ones({2}) * 3)}; });
  load(model, {{"loaded", zeros({1})}});
  EXPECT_THAT(model.computed.value(), HasValues({3, 3}));
}

TEST(Abstract, KeepsTiesAndCanBeClonedAndEdited) {
  auto model = abstract([] {
    Param weight(zeros({2}));
    return std::pair<Param, Param>(weight.share(), weight.share());
  });
  auto copy = clone(model);
  load(copy, {{"1", tensor<float>({1, 2})}});
  EXPECT_THAT(copy.first.value(), HasValues({1, 2}));
  EXPECT_ERROR(model.first.value().to_vector<float>(), "no elements");

  Net net = abstract_net(0);
  net.down = nn::Linear(32, 3, Rngs(1), {.weight_init = nn::init::zeros(), .bias_init = nn::init::ones()});
  load(net, {}, {.allow_missing = true});
  EXPECT_THAT(net(ones({4})), HasValues({8, 9, 10}));
}

TEST(Abstract, ComputingBeforeLoadingIsAnError) {
  Net model = abstract_net(0);
  EXPECT_ERROR(model.up(ones({4})), "abstract", "\"up.weight\"", "load");
  EXPECT_ERROR(jit(forward)(model, ones({4})), "abstract", "\"up.weight\"", "load");
  EXPECT_ERROR(jit([&] { return model.up(ones({4})); })(), "abstract", "\"up.weight\"", "load");

  EXPECT_ERROR(load(model, {{"up.bias", ones({32})}}), "load", "up.weight");
  update(model, state(make_net(Rngs(0)), of<Param>));
  EXPECT_ERROR(model.dropout(ones({4})), "abstract", "\"dropout.rngs.key\"", "load");
}

TEST(Abstract, AFailureLeavesNoTraceOpen) {
  EXPECT_ERROR(abstract([] { return nn::Linear(-1, 2, Rngs(0)); }), "Linear", "in_features");
  EXPECT_ERROR(jit([] { return abstract([] { return ones({2}); }); })(), "abstract", "outside");
  EXPECT_THAT(ones({2}) + 1, HasValues({2, 2}));
}

}  // namespace
}  // namespace weft::test
