#include <weft/graph/transforms/grad.h>
#include <weft/graph/transforms/jit.h>

#include "graph/models.h"
#include "support/matchers.h"

namespace weft::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

/// The parameter says whether the gradient is compiled.
class Grad : public testing::TestWithParam<bool> {
 protected:
  static State run(detail::FunctionRef<State()> function) {
    return GetParam() ? jit(function)() : function();
  }

  const Tensor x = tensor<float>({5, 7});
};

INSTANTIATE_TEST_SUITE_P(EagerAndCompiled, Grad, testing::Bool());

TEST_P(Grad, CoversEveryParamWithZerosForThoseThatAreUnused) {
  const Network model;

  const State grads =
      run([&] { return grad(model, [&] { return sum(model.layers[1](model.layers[0](x))); }); });

  EXPECT_EQ(paths_in(grads), paths_in(state(model, of<Param>)));
  EXPECT_THAT(grads.at("layers.0.weight"), HasValues({2 * 5, 3 * 7}));
  EXPECT_THAT(grads.at("layers.1.weight"), HasValues({2 * 5 + 10, 3 * 7 + 20}));
  EXPECT_THAT(grads.at("layers.1.bias"), HasValues({1, 1}));
  EXPECT_THAT(grads.at("adapter"), IsTensor(DType::f32, {}, {0}));
}

TEST_P(Grad, CoversOnlyWhatTheFilterChooses) {
  const Affine model;

  const State grads = run([&] { return grad(model, path("weight"), [&] { return sum(model(x)); }); });

  EXPECT_THAT(paths_in(grads), ElementsAre("weight"));
  EXPECT_THAT(grads.at("weight"), HasValues({5, 7}));
}

TEST_P(Grad, HandsBackAuxiliaryValuesWithoutDifferentiatingThem) {
  const Affine model;

  const State results = run([&] {
    auto [value, grads] = value_and_grad(model, [&] { return std::tuple(sum(model(x)), square(model(x))); });
    return State{{"loss", std::get<0>(value)}, {"extra", std::get<1>(value)}, {"grad", grads.at("weight")}};
  });

  EXPECT_THAT(results.at("loss"), HasValues({61}));
  EXPECT_THAT(results.at("extra"), HasValues({20 * 20, 41 * 41}));
  EXPECT_THAT(results.at("grad"), HasValues({5, 7}));
}

TEST_P(Grad, OfATreeHasItsTypeAndTreatsOtherArgumentsAsConstants) {
  struct Point {
    Tensor u;
    std::vector<Tensor> rest;
    int power;
  };
  const auto f = [](const Point& p, const Tensor& scale) {
    return sum(scale * p.u * pow(p.rest[0], p.power));
  };

  const State grads = run([&] { return state(grad(f)(Point{x, {x, x}, 2}, x)); });

  EXPECT_THAT(grads.at("u"), HasValues({125, 343}));
  EXPECT_THAT(grads.at("rest.0"), HasValues({250, 686}));
  EXPECT_THAT(grads.at("rest.1"), HasValues({0, 0}));
}

TEST_P(Grad, NestsWithoutConfusingTheTwoVariables) {
  const auto cube = [](const Tensor& v) { return v * v * v; };
  const auto outer = [](const Tensor& u) { return u * grad([&](const Tensor& v) { return u + v; })(u); };

  const State grads =
      run([&] { return State{{"second", grad(grad(cube))(number(2))}, {"outer", grad(outer)(number(2))}}; });

  EXPECT_THAT(grads.at("second"), HasValues({12}));
  EXPECT_THAT(grads.at("outer"), HasValues({1}));
}

TEST_P(Grad, DifferentiatesAPenaltyOnTheModelsOwnGradient) {
  const Product model{Param(number(2)), Param(number(3))};

  const State grads = run([&] { return grad(model, [&] { return square(grad(model, model).at("a")); }); });

  EXPECT_THAT(grads.at("a"), HasValues({0}));
  EXPECT_THAT(grads.at("b"), HasValues({6}));  // the penalty is b * b
}

TEST_P(Grad, FlowsThroughAnAssignmentThatThenLasts) {
  const Network model;
  const auto loss = [&] {
    model.mean.assign(model.mean.value() + 2 * model.adapter.value());
    return square(model.mean.value());
  };

  const State grads = run([&] { return grad(model, loss); });

  EXPECT_THAT(grads.at("adapter"), HasValues({40}));
  EXPECT_THAT(model.mean.value(), HasValues({10}));
}

TEST_P(Grad, SeesThroughACompiledFunction) {
  const Affine model;
  const auto forward = jit([&](const Tensor& input) { return sum(model(input)); });
  forward(x);

  EXPECT_THAT(run([&] { return grad(model, [&] { return forward(x); }); }).at("weight"), HasValues({5, 7}));
}

TEST_P(Grad, RefusesALossThatIsNotOneFloatOfTheParameters) {
  const Affine model;
  const Tensor stale = sum(model(x));
  const auto of_loss = [&](detail::FunctionRef<Tensor()> loss) { run([&] { return grad(model, loss); }); };

  EXPECT_ERROR(of_loss([&] { return model(x); }), "grad", "f32[2]", "mean or sum");
  EXPECT_ERROR(of_loss([] { return zeros({}, DType::i32); }), "grad", "i32[]");
  EXPECT_ERROR(of_loss([] { return Tensor(); }), "grad", "no tensor");
  EXPECT_ERROR(of_loss([&] { return stale + 0; }), "depends on none", "\"weight\", \"bias\"");
  EXPECT_ERROR(of_loss([&] { return stop_gradient(sum(model(x))); }), "depends on none");
  EXPECT_ERROR(of_loss([&] { return model(ones({3})); }), "[2]", "[3]", "last variable read");
  EXPECT_THAT(grad(model, [&] { return sum(model(x)); }).at("weight"), HasValues({5, 7}));
}

TEST(GradErrors, SomeFloatParamMustBeChosen) {
  const auto loss = [] { return number(1); };

  EXPECT_ERROR(grad(Affine{}, path("wieght"), loss), "path(\"wieght\")", "no Param", "\"weight\"");
  EXPECT_ERROR(grad(Rngs(0), loss), "has no Param");
  EXPECT_ERROR(grad(Affine{Param(arange(2))}, loss), "\"weight\"", "i32[2]");
}

TEST(GradErrors, AnArgumentMustBeMadeOfFloatTensors) {
  const auto gradient = grad([](const auto& /*x*/) { return number(1); });

  EXPECT_ERROR(gradient(arange(2)), "argument 0", "i32[2]");
  EXPECT_ERROR(gradient(Affine{}), "argument 0, weight", "is a variable");
  EXPECT_ERROR(gradient(1.5), "holds no tensor");
}

TEST(GradErrors, TheModelsStructureMayNotChange) {
  Network model;
  const auto growing = [&] { return sum(model.layers.emplace_back().bias.value()); };

  EXPECT_ERROR(grad(model, growing), "grad", "layers", "length changed from 2 to 3");
}

TEST(EagerGrad, LetsTheFunctionPrintAndBranchOnValues) {
  std::string printed;
  const auto f = [&](const Tensor& v) {
    printed = to_string(v * 3);
    return v.item<float>() > 0 ? v * v : -v;
  };

  EXPECT_THAT(grad(f)(number(4)), HasValues({8}));
  EXPECT_EQ(printed, to_string(number(12)));
  EXPECT_THAT(grad(f)(number(-4)), HasValues({-1}));
}

TEST(FrozenLeaves, CostNoGradientWorkEvenBeforeSimplifying) {
  const Product model{Param(number(2)), Param(number(3))};
  const auto loss = [&] { return sin(model.a.value()) + square(model.b.value()); };
  const auto traced = [&](const Filter& filter) {
    return to_string(jit([&] { return grad(model, filter, loss); }).trace());
  };

  EXPECT_THAT(traced(everything), HasSubstr("cos("));
  EXPECT_THAT(traced(path("b")), Not(HasSubstr("cos(")));
}

}  // namespace
}  // namespace weft::test
