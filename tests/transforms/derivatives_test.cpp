#include <weft/graph/transforms/custom_vjp.h>
#include <weft/graph/transforms/derivatives.h>
#include <weft/graph/transforms/remat.h>
#include <weft/graph/transforms/vmap.h>

#include "support/finite_differences.h"
#include "transforms/fixtures.h"

namespace weft::test {
namespace {

constexpr std::array<TensorFunction (*)(TensorFunction), 2> kJacobians{jacrev, jacfwd};

TensorList product_and_sum(In x) { return {x[0] * x[1], x[0] + x[1], x[0] > 0}; }

TEST_IN_EACH_EXECUTION(Vjp, GivesAPullbackThatCanBeCalledAgain) {
  const Function f = [](In in) {
    const auto [value, pullback] = vjp(product_and_sum, in);
    const TensorList first = pullback({scalar(1), scalar(0), value[2]});
    const TensorList second = pullback({scalar(10), scalar(1), value[2]});
    return TensorList{value[0], first[0], first[1], second[0], second[1]};
  };
  EXPECT_THAT(stack(run(execution, f, {scalar(2), scalar(3)})), HasValues({6, 3, 2, 31, 21}));
}

TEST_IN_EACH_EXECUTION(Vjp, PullsBackToTheChosenParametersOfAModel) {
  const Block block{Param(zeros({2, 2})), Param(zeros({2}))};
  const Function f = [&](In in) {
    return values_of(vjp(block, path("weight"), [&] { return block(in[0]); }).pullback(in[1]));
  };
  expect_all_close(run(execution, f, {make(f32, {1, 2}), make(f32, {10, 30})}),
                   {make(f32, {2, 2}, {10, 30, 20, 60})});
}

TEST(Vjp, ExplainsAWrongCotangentAndAnEscapedPullback) {
  const TensorFunction f = [](X x) { return x * x; };
  EXPECT_ERROR(vjp(f, ones({2})).pullback(ones({3})), "vjp", "f32[3]", "f32[2]");

  TensorFunction escaped;
  jit([&](X x) { escaped = vjp(f, x).pullback; })(ones({2}));
  EXPECT_ERROR(escaped(ones({2})), "vjp", "escaped");
}

TEST_IN_EACH_EXECUTION(Jvp, PushesATreeOfTangentsForward) {
  const Function f = [](In in) { return jvp(product_and_sum, in, {scalar(1), scalar(10)}).tangent; };
  expect_all_close(run(execution, f, {scalar(2), scalar(3)}), {scalar(23), scalar(11), zeros({}, bool_)});
}

TEST_IN_EACH_EXECUTION(Jvp, IgnoresTheNanOfTheSideThatWhereDidNotChoose) {
  const TensorFunction f = [](X x) { return where(x < 1, x, sqrt(x)); };
  EXPECT_THAT(
      compute(execution, [&](In in) { return jvp(f, in[0], ones({3})).tangent; }, {make(f32, {-1, 0, 4})}),
      HasValues({1, 1, 0.25}));
}

TEST_IN_EACH_EXECUTION(StopGradient, HoldsInBothModesAndInsideALoop) {
  const TensorFunction f = [](X x) {
    return scan([](X carry, X entry) { return carry * stop_gradient(entry); }, x, stack({x, x}));
  };
  const Function slopes = [&](In in) { return TensorList{grad(f)(in[0]), jvp(f, in[0], scalar(1)).tangent}; };
  expect_all_close(run(execution, slopes, {scalar(3)}), {scalar(9), scalar(9)});
}

TEST_IN_EACH_EXECUTION(CustomVjp, ReplacesTheGradientOfEachArgument) {
  const auto backward = [](X /*x*/, X /*step*/, X /*y*/, X g) { return std::pair(g, Tensor()); };
  const auto quantize = custom_vjp([](X x, X step) { return round(x / step) * step; }, backward);
  const Function f = [&](In in) { return grad([&](In x) { return sum(square(quantize(x[0], x[1]))); })(in); };
  expect_all_close(run(execution, f, {make(f32, {0.6, 1.4}), scalar(0.5)}), {make(f32, {1, 3}), scalar(0)});
}

TEST_IN_EACH_EXECUTION(CustomVjp, GivesCapturedParametersTheirOrdinaryGradients) {
  const std::pair<Param, Param> model(scalar(3), scalar(5));
  const auto reversed = custom_vjp([&](X x) { return x * model.second.value(); },
                                   [&](X /*x*/, X /*y*/, X g) { return -g * model.second.value(); });
  const Function f = [&](In /*none*/) {
    return values_of(grad(model, [&] { return reversed(model.first.value()); }));
  };
  expect_all_close(run(execution, f, {}), {scalar(-5), scalar(3)});
}

TEST_IN_EACH_EXECUTION(CustomVjp, HasSecondDerivativesThatFollowItsRule) {
  // The rule says y' = 2y, so y'' = 4y, whatever the forward function's own slope is.
  const auto y =
      custom_vjp([](X x) { return round(x); }, [](X /*x*/, X result, X g) { return 2 * result * g; });
  const Function f = [&](In in) { return TensorList{grad(y)(in[0]), grad(grad(y))(in[0])}; };
  expect_all_close(run(execution, f, {scalar(3.2)}), {scalar(6), scalar(12)});
}

TEST_IN_EACH_EXECUTION(CustomVjp, NeverDifferentiatesItsForwardFunctionForAnArgument) {
  const auto newton = [](X a) {
    return while_loop([&](X y) { return abs(y * y - a) > 1e-12; }, [&](X y) { return (y + a / y) / 2; }, a);
  };
  const auto root = custom_vjp(newton, [](X /*a*/, X y, X g) { return g / (2 * y); });
  const Function f = [&](In in) { return TensorList{grad(root)(in[0]), grad(grad(root))(in[0])}; };
  EXPECT_THAT(stack(run(execution, f, {full({}, 4, f64)})), HasValues({0.25, -1.0 / 32}));
}

TEST_IN_EACH_EXECUTION(CustomVjp, AddsUpTheGradientOfWhatLanesShare) {
  const auto loss = [](In x) {
    const auto scaled = custom_vjp([&](X v) { return v * x[1]; }, [](X /*v*/, X /*y*/, X g) { return -g; });
    return sum(vmap(scaled)(x[0]) + vmap([&](X v) { return v * scaled(x[1]); })(x[0]));
  };
  expect_all_close(run(execution, [&](In in) { return grad(loss)(in); }, {make(f32, {1, 2}), scalar(5)}),
                   {make(f32, {24, 24}), scalar(3 + 3 * (5 - 1))});
}

TEST(CustomVjp, ExplainsAWrongBackwardFunction) {
  const auto slope_with = [](const std::function<TensorList(X, X, X)>& backward) {
    return grad(custom_vjp([](X x) { return sum(x); }, backward))(ones({2}));
  };
  const BatchStat seen(scalar(0));
  const auto assigns = [&](X x, X /*y*/, X g) {
    seen.assign(g);
    return TensorList{x};
  };
  EXPECT_ERROR(slope_with([](X /*x*/, X /*y*/, X g) { return TensorList{g}; }), "custom_vjp", "f32[]",
               "f32[2]");
  EXPECT_ERROR(slope_with([](X x, X /*y*/, X /*g*/) { return TensorList{x, x}; }), "custom_vjp", "2 tensors");
  EXPECT_ERROR(slope_with(assigns), "custom_vjp", "cannot assign");
}

TEST_IN_EACH_EXECUTION(Jacobians, PutTheAxesOfTheResultFirst) {
  const TensorFunction f = [](X x) { return stack({x[0] * x[1], square(x[1]), 7 * x[0]}); };
  const TensorList x{make(f32, {2, 3})};
  for (const auto jacobian : kJacobians) {
    EXPECT_THAT(compute(
                    execution, [&](In in) { return jacobian(f)(in[0]); }, x),
                IsTensor(f32, {3, 2}, {3, 2, 0, 6, 7, 0}));
  }
  EXPECT_THAT(compute(
                  execution, [&](In in) { return hessian(f)(in[0]); }, x),
              IsTensor(f32, {3, 2, 2}, {0, 1, 1, 0, 0, 0, 0, 2, 0, 0, 0, 0}));
}

TEST(Transforms, BorrowAModuleAndSeeItChange) {
  struct Cubic {
    Param gain;
    Tensor operator()(X x) const { return gain.value() * pow(x, 3); }
  };
  Cubic cubic{Param(scalar(1))};
  const std::vector<TensorFunction> functions{jit(cubic), grad(cubic), jacrev(cubic), jacfwd(cubic),
                                              hessian(std::as_const(cubic))};
  const auto at_five = [&] {
    TensorList values;
    for (const TensorFunction& function : functions) values.push_back(function(scalar(5)));
    return stack(values);
  };
  EXPECT_THAT(at_five(), HasValues({125, 75, 75, 75, 30}));
  cubic.gain.assign(scalar(2));
  EXPECT_THAT(at_five(), HasValues({250, 150, 150, 150, 60}));
}

Tensor through_composites(X x) {
  const Tensor heads = reshape(layer_norm(x), {1, 2, 1, 2});
  return sum(softmax_cross_entropy(reshape(gelu(attention(heads, heads, heads)), {2, 2}), arange(2)));
}

Tensor through_control_flow(X x) {
  const auto turn = [&](X carry, X entry) {
    return cond(entry > 0, [&] { return sin(carry * entry); }, [&] { return remat(tanh)(carry + sum(x)); });
  };
  return scan(turn, x[0], x);
}

TEST_IN_EACH_EXECUTION(HigherDerivatives, MatchFiniteDifferencesUpToTheThird) {
  const Tensor x = make(f64, {0.4, -0.9, 1.3, 0.2});
  for (const TensorFunction f : {through_composites, through_control_flow}) {
    TensorFunction lower = f;
    for (int order = 1; order <= 3; ++order) {
      EXPECT_THAT(compute(execution, [&](In in) { return grad(lower)(in[0]); }, {x}),
                  IsClose(central_differences(lower, x), kFiniteDifferenceTolerance))
          << "order " << order;
      lower = [lower](X at) { return sum(grad(lower)(at) * make(f64, {0.5, 1, -1, 0.25})); };
    }
  }
}

TEST_IN_EACH_EXECUTION(Jacobians, AgreeInEveryOrderOfModes) {
  const Tensor x = make(f64, {0.4, -0.9, 1.3, 0.2});
  for (const TensorFunction f : {through_composites, through_control_flow}) {
    TensorList rows;
    for (int64_t i = 0; i < x.size(); ++i)
      rows.push_back(central_differences([&](X at) { return grad(f)(at)[i]; }, x));
    for (const auto outer : kJacobians) {
      for (const auto inner : kJacobians) {
        EXPECT_THAT(compute(execution, [&](In in) { return outer(inner(f))(in[0]); }, {x}),
                    IsClose(stack(rows), kFiniteDifferenceTolerance));
      }
    }
  }
}

}  // namespace
}  // namespace weft::test
