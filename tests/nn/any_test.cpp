#include <weft/core/ops.h>
#include <weft/graph/module/split.h>
#include <weft/graph/module/update.h>
#include <weft/graph/transforms/grad.h>
#include <weft/graph/transforms/jit.h>
#include <weft/nn/any.h>

#include "support/matchers.h"

namespace weft::test {
namespace {

using Layer = nn::Any<Tensor(const Tensor&)>;

Tensor number(float value) { return tensor<float>({value}, {}); }

struct Scale {
  Param factor;
  Tensor operator()(const Tensor& x) const { return x * factor.value(); }
};

// The same fields as Scale, so that only the type tells them apart.
struct Shift {
  Param factor;
  Tensor operator()(const Tensor& x) const { return x + factor.value(); }
};

struct Residual {
  Layer base;
  Tensor operator()(const Tensor& x) const { return x + base(x); }
};

struct Holder {
  Layer layer;
};

Scale scale(float factor) { return {Param(number(factor))}; }

TEST(Any, CallsAModuleAFunctionOrALambda) {
  EXPECT_THAT(Layer(scale(3))(number(2)), HasValues({6}));
  EXPECT_THAT(Layer(relu)(number(-2)), HasValues({0}));
  EXPECT_THAT(Layer(tanh)(number(1)), HasValues({0.7615942}));
  EXPECT_THAT(Layer([](const Tensor& x) { return x - 1; })(number(2)), HasValues({1}));
}

TEST(Any, TakesAnySignature) {
  const nn::Any<std::pair<Tensor, int>(const Tensor&, int)> times = [](const Tensor& x, int n) {
    return std::pair(x * n, n + 1);
  };
  const auto [product, next] = times(number(2), 4);
  EXPECT_THAT(product, HasValues({8}));
  EXPECT_EQ(next, 5);

  const nn::Any<void(int&)> increment = [](int& n) { return ++n; };
  int count = 0;
  increment(count);
  EXPECT_EQ(count, 1);
}

TEST(Any, AddsNoSegmentToPaths) {
  Holder model{scale(3)};
  update(model, {{"layer.factor", number(5)}});
  EXPECT_THAT(model.layer(number(2)), HasValues({10}));
}

TEST(Any, GivesAccessToItsModule) {
  Layer layer = scale(3);
  layer.get<Scale>().factor.assign(number(4));
  EXPECT_THAT(std::as_const(layer).get_if<Scale>()->factor.value(), HasValues({4}));
  EXPECT_EQ(layer.get_if<Shift>(), nullptr);
  EXPECT_ERROR(layer.get<Shift>(), "Any", "holds test::Scale, not test::Shift", "get_if");
}

TEST(Any, CloneOwnsItsVariablesAndKeepsTies) {
  Param shared(number(2));
  const std::pair<Layer, Layer> model{Scale{shared.share()}, Shift{shared.share()}};
  const auto copy = clone(model);
  copy.first.get<Scale>().factor.assign(number(7));

  EXPECT_THAT(copy.second(number(1)), HasValues({8}));
  EXPECT_THAT(model.second(number(1)), HasValues({3}));
}

TEST(Any, PassesGradientsEagerAndCompiled) {
  Holder model{Residual{scale(3)}};
  const auto gradient = [](Holder& m, const Tensor& x) {
    auto [loss, grads] = value_and_grad(m, [&] { return square(m.layer(x)); });
    return grads.at("layer.base.factor");
  };
  // d/df (x + f x)^2 = 2 x^2 (1 + f)
  EXPECT_THAT(gradient(model, number(2)), HasValues({32}));
  EXPECT_THAT(jit(gradient)(model, number(2)), HasValues({32}));
}

TEST(Any, HeldTypeIsPartOfJitsKey) {
  const auto apply = jit([](const Holder& m, const Tensor& x) { return m.layer(x); });
  EXPECT_THAT(apply(Holder{scale(3)}, number(2)), HasValues({6}));
  EXPECT_THAT(apply(Holder{scale(4)}, number(2)), HasValues({8}));
  EXPECT_EQ(apply.stats().traces, 1);

  EXPECT_THAT(apply(Holder{Shift{Param(number(3))}}, number(2)), HasValues({5}));
  EXPECT_EQ(apply.stats().last_reason, "argument 0, layer: type changed from test::Scale to test::Shift");

  EXPECT_THAT(apply(Holder{relu}, number(-2)), HasValues({0}));
  EXPECT_THAT(apply(Holder{sigmoid}, number(0)), HasValues({0.5}));
}

TEST(Any, WrappingACapturedLayerTracesAgain) {
  Holder model{scale(3)};
  const auto apply = jit([&](const Tensor& x) { return model.layer(x); });
  EXPECT_THAT(apply(number(2)), HasValues({6}));
  EXPECT_THAT(apply(number(2)), HasValues({6}));
  EXPECT_EQ(apply.stats().traces, 1);

  model.layer = Residual{std::move(model.layer)};
  EXPECT_THAT(apply(number(2)), HasValues({8}));

  model.layer = std::move(model.layer.get<Residual>().base);
  EXPECT_THAT(apply(number(2)), HasValues({6}));
}

TEST(Any, EmptyOnesAreErrors) {
  Holder model{scale(3)};
  const Layer taken = std::move(model.layer);
  EXPECT_ERROR(model.layer(number(1)), "Any", "moved away");
  EXPECT_ERROR(state(model), "Any", "moved away");
  EXPECT_ERROR(Layer(nullptr), "Any", "null");
}

}  // namespace
}  // namespace weft::test
