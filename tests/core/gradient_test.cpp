#include <weft/core/ir/op.h>

#include "core/op_cases.h"
#include "support/finite_differences.h"

namespace weft::test {
namespace {

using In = const TensorList&;

/// What `gradient_of(loss)` should give, from the reference back end's values of `loss` alone.
TensorList numeric_gradients(const Expression& loss, const TensorList& inputs) {
  TensorList gradients;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!is_floating(inputs[i].dtype())) continue;
    TensorList varied = inputs;
    const auto loss_of_one = [&](const Tensor& x) {
      varied[i] = x;
      return loss(varied);
    };
    gradients.push_back(central_differences(loss_of_one, inputs[i]));
  }
  return gradients;
}

void expect_gradients(const Function& gradient, const TensorList& inputs, const TensorList& expected) {
  for (const Execution execution : kAllExecutions) {
    const TensorList actual = run(execution, gradient, inputs);
    for (size_t i = 0; i < expected.size(); ++i) {
      EXPECT_THAT(actual[i], IsClose(expected[i], kFiniteDifferenceTolerance))
          << "float input " << i << ", " << to_string(execution);
    }
  }
}

void check_every_op(Expression (*loss_of)(const Function&)) {
  const DeviceScope scope(Device::reference());
  for (const OpCase& op_case : op_cases()) {
    if (!op_case.is_differentiable()) continue;
    SCOPED_TRACE(op_case.name);
    Inputs source;
    const TensorList inputs = op_case.make_smooth_inputs(source, {3, 4});
    const Expression loss = loss_of(as_function(op_case.apply));
    expect_gradients(gradient_of(loss), inputs, numeric_gradients(loss, inputs));
  }
}

TEST(Gradients, OfEveryOpMatchFiniteDifferences) { check_every_op(scalar_loss); }

TEST(Gradients, OfEveryGradientMatchFiniteDifferences) {
  check_every_op([](const Function& f) { return scalar_loss(gradient_of(scalar_loss(f))); });
}

TEST(Gradients, HaveTheTypeOfTheirInputEvenIfEmptyOrNarrow) {
  for (const OpCase& op_case : op_cases()) {
    if (!op_case.is_differentiable()) continue;
    SCOPED_TRACE(op_case.name);
    const Function gradient = gradient_of(scalar_loss(as_function(op_case.apply)));
    for (const Sizes sizes : {Sizes{3, 4}, Sizes{0, 4}, Sizes{3, 0}}) {
      if (sizes.m * sizes.n == 0 && op_case.has(kNeedsElements)) continue;
      Inputs source;
      TensorList inputs = op_case.make_inputs(source, sizes, sizes.m * sizes.n == 0 ? f32 : bf16);
      const TensorList gradients = run(Execution::compiled, gradient, inputs);
      std::erase_if(inputs, [](const Tensor& input) { return !is_floating(input.dtype()); });
      for (size_t i = 0; i < inputs.size(); ++i)
        EXPECT_THAT(gradients[i], HasType(inputs[i].dtype(), inputs[i].shape()));
    }
  }
}

/// Succeeds if the gradient of `sum(f(x))` at `points` is `expected` in every execution.
::testing::AssertionResult has_slopes(Tensor (*f)(const Tensor&), const std::vector<double>& points,
                                      const std::vector<double>& expected) {
  const Function gradient = gradient_of([f](In in) { return sum(f(in[0])); });
  return always_gives([&](In in) { return gradient(in).front(); }, {make(f32, points)}, HasValues(expected));
}

using X = const Tensor&;

TEST(Gradients, AtKinksArePyTorchs) {
  EXPECT_TRUE(has_slopes(relu, {-1, 0, 1}, {0, 0, 1}));
  EXPECT_TRUE(has_slopes(abs, {-1, 0, 1}, {-1, 0, 1}));
  EXPECT_TRUE(has_slopes([](X x) { return leaky_relu(x, 0.5); }, {-1, 0, 1}, {0.5, 0.5, 1}));
  EXPECT_TRUE(has_slopes([](X x) { return elu(x, 2); }, {0}, {2}));
  EXPECT_TRUE(has_slopes([](X x) { return maximum(x, 1); }, {0, 1, 2}, {0, 0.5, 1}));
  EXPECT_TRUE(has_slopes([](X x) { return minimum(1, x); }, {0, 1, 2}, {1, 0.5, 0}));
  EXPECT_TRUE(has_slopes([](X x) { return clip(x, 0, 1); }, {-1, 0, 1, 2}, {0, 1, 1, 0}));
  EXPECT_TRUE(has_slopes([](X x) { return max(x); }, {3, 1, 3}, {0.5, 0, 0.5}));
  EXPECT_TRUE(has_slopes(asin, {-1, 0, 1}, {kInf, 1, kInf}));
  EXPECT_TRUE(has_slopes(acos, {-1, 0, 1}, {-kInf, -1, -kInf}));
  EXPECT_TRUE(has_slopes(softplus, {0}, {0.5}));
  EXPECT_TRUE(has_slopes(log_sigmoid, {0}, {0.5}));
}

TEST(Gradients, StayFiniteWhereTheTextbookFormulaDoesNot) {
  EXPECT_TRUE(has_slopes([](X x) { return prod(x); }, {2, 0, 3}, {0, 6, 0}));
  EXPECT_TRUE(has_slopes([](X x) { return prod(x); }, {0, 0, 3}, {0, 0, 0}));
  EXPECT_TRUE(has_slopes([](X x) { return pow(x, 2.0); }, {-3, 0}, {-6, 0}));
  EXPECT_TRUE(has_slopes([](X x) { return pow(x, 0.0); }, {0}, {0}));
  EXPECT_TRUE(has_slopes([](X x) { return pow(0, x); }, {2}, {0}));
  EXPECT_TRUE(has_slopes([](X x) { return logsumexp(x); }, {1000, -kInf, 1000}, {0.5, 0, 0.5}));
  EXPECT_TRUE(has_slopes([](X x) { return 1e-25 / x; }, {1e-25}, {-1e25}));
  EXPECT_TRUE(has_slopes([](X x) { return atan2(x, x * 0); }, {0}, {0}));
  EXPECT_TRUE(has_slopes([](X x) { return atan2(x, 1e-25); }, {1e-25, kInf}, {0.5e25, 0}));
  EXPECT_TRUE(has_slopes([](X x) { return 1e25 * atan2(1e25, x); }, {1e25}, {-0.5}));

  const std::vector<double> far{-1e30, -200, 200, 1e30};
  for (const auto saturating : {sigmoid, tanh, erf}) EXPECT_TRUE(has_slopes(saturating, far, {0, 0, 0, 0}));
  for (const auto ramp : {gelu, gelu_tanh, silu, softplus, mish})
    EXPECT_TRUE(has_slopes(ramp, far, {0, 0, 1, 1}));
  EXPECT_TRUE(has_slopes([](X x) { return elu(x); }, far, {0, 0, 1, 1}));
  EXPECT_TRUE(has_slopes(log_sigmoid, far, {1, 1, 0, 0}));
}

TEST(Gradients, OfGeluAtOne) {
  EXPECT_TRUE(has_slopes(gelu, {1}, {1.083315}));
  EXPECT_TRUE(has_slopes(gelu_tanh, {1}, {1.082964}));
}

TEST(Gradients, PassThroughFloatCastsAndNothingElse) {
  EXPECT_TRUE(has_slopes([](X x) { return 3 * cast(x, bf16); }, {1.001}, {3}));
  EXPECT_TRUE(has_slopes([](X x) { return square(cast(x, f64)); }, {1.5}, {3}));
  EXPECT_TRUE(has_slopes([](X x) { return x * cast(x, i32); }, {2.5}, {2}));
  EXPECT_TRUE(has_slopes([](X x) { return x * stop_gradient(x); }, {2.5}, {2.5}));
}

TEST(Gradients, OfAnOpWithNoRuleAreAnErrorThatNamesIt) {
  static const detail::OpDef ruleless = [] {
    detail::OpDef op = detail::def_of(detail::Op::tanh);
    op.name = "mystery";
    op.vjp = nullptr;
    return op;
  }();
  const auto mystery = [](X x) { return detail::apply_op(ruleless, std::span(&x, 1)).front(); };
  const Function through_it = gradient_of([&](In in) { return sum(in[0] + mystery(in[0])); });
  const Function beside_it = gradient_of([&](In in) { return sum(in[0] * mystery(stop_gradient(in[0]))); });
  for (const Execution execution : kAllExecutions) {
    EXPECT_ERROR(run(execution, through_it, {ones({2})}), "mystery");
    EXPECT_THAT(run(execution, beside_it, {ones({1})}).front(), HasValues({0.76159416}));
  }
}

TEST(Gradients, ReachTheLayerBeforeAFusedNormAndSoftmax) {
  const DeviceScope scope(Device::reference());
  Inputs source;
  const TensorList inputs{source.normal({5, 5}), source.normal({6, 5}), source.normal({6})};
  TensorList precise;
  for (const Tensor& input : inputs) precise.push_back(cast(input, f64));

  for (const bool transposed : {false, true}) {
    for (const bool centered : {false, true}) {
      const Expression loss = [=](In in) {
        Tensor hidden = linear(transposed ? transpose(in[0]) : in[0], in[1], in[2]);
        if (transposed) hidden = transpose(hidden);
        return 10 * softmax(centered ? layer_norm(hidden) : rms_norm(hidden, {}, 1e-6))[{1, 2}];
      };
      const Tensor expected = numeric_gradients(loss, precise)[1];
      EXPECT_GT(max(abs(expected)).item<double>(), 0.01);
      EXPECT_TRUE(
          always_gives([&](In in) { return gradient_of(loss)(in)[1]; }, inputs, Approximates(expected)));
    }
  }
}

}  // namespace
}  // namespace weft::test
