#include <weft/weft.h>

#include "support/matchers.h"

namespace weft::test {
namespace {

constexpr JitOptions kChecked{.check_captures = true};

TEST(CheckCaptures, ReportsANumberThatChanged) {
  double rate = 0.1;
  const auto f = jit([&](const Tensor& x) { return x * rate; }, kChecked);
  f(ones({2}));
  f(ones({2}));
  EXPECT_EQ(f.stats().traces, 2);

  rate = 0.2;
  EXPECT_ERROR(f(ones({2})), "jit", "check_captures_test.cpp:", "stale",
               "a captured number that goes into multiply changed from 0.1 to 0.2", "as an argument");
  rate = 0.1;
  EXPECT_THAT(f(ones({2})), HasValues({0.1, 0.1}));
}

TEST(CheckCaptures, ReportsATensorOnlyIfItsElementsChanged) {
  Tensor offset = tensor<float>({1, 2});
  const auto f = jit([&](const Tensor& x) { return x + reshape(offset, {2, 1}); }, kChecked);
  f(zeros({1}));
  offset = tensor<float>({1, 2});
  EXPECT_THAT(f(zeros({1})), HasValues({1, 2}));
  offset = tensor<float>({1, 3});
  EXPECT_ERROR(f(zeros({1})), "a captured f32[2] tensor that goes into add changed");
}

TEST(CheckCaptures, ReportsADifferentGraph) {
  int choice = 0;
  const auto f = jit(
      [&](const Tensor& a, const Tensor& b) {
        const Tensor y = choice == 1 ? sin(a) : exp(choice == 2 ? b : a);
        return choice == 3 ? -y : y;
      },
      kChecked);
  const auto call_with = [&](int chosen) {
    choice = chosen;
    return f(ones({2}), ones({2}));
  };
  call_with(0);
  EXPECT_ERROR(call_with(1), "different graph", "op 0 was exp(f32[2]) and is now sin(f32[2])");
  EXPECT_ERROR(call_with(2), "different graph", "on other values");
  EXPECT_ERROR(call_with(3), "different graph", "op 1 was nothing and is now negative(f32[2])");
}

TEST(CheckCaptures, ReportsAnotherVariableAndChangesNeither) {
  const std::array counters{Cache(zeros({})), Cache(zeros({}))};
  size_t chosen = 0;
  const auto f = jit([&] { counters.at(chosen).assign(counters.at(chosen).value() + 1); }, kChecked);
  f();
  chosen = 1;
  EXPECT_ERROR(f(), "other captured variables");
  EXPECT_THAT(counters[0].value(), HasValues({1}));
  EXPECT_THAT(counters[1].value(), HasValues({0}));
}

TEST(CheckCaptures, ReportsAPlainResultThatChanged) {
  int epoch = 1;
  const auto f = jit([&](const Tensor& x) { return std::pair(x, epoch); }, kChecked);
  f(ones({}));
  epoch = 2;
  EXPECT_ERROR(f(ones({})), "in its result, 1: value changed from 1 to 2");
}

TEST(CheckCaptures, LooksInsideControlFlow) {
  const nn::Dropout dropout(0.5, Rngs(0));
  int step = 1;
  bool squares = false;
  const auto turn = [&](const Tensor& carry, const Tensor& x) {
    return (squares ? square(carry) : carry) + dropout(x) * step;
  };
  const auto f = jit([&](const Tensor& xs) { return scan(turn, ones({}), xs); }, kChecked);
  for (int i = 0; i < 3; ++i) EXPECT_THAT(f(zeros({4})), HasValues({1}));

  step = 2;
  EXPECT_ERROR(f(zeros({4})), "a captured number", "changed from 1 to 2");
  squares = true;
  EXPECT_ERROR(f(zeros({4})), "different graph", "scan");
}

TEST(CheckCaptures, RaisesNoAlarmWhileACapturedModelTrains) {
  const auto losses = [](const JitOptions& options) {
    const Rngs rngs(0);
    const nn::Sequential model{nn::Linear(4, 16, rngs), nn::Dropout(0.5, rngs), gelu,
                               nn::Linear(16, 1, rngs)};
    const Optimizer optimizer(model, optim::adamw({.learning_rate = 0.01}));
    const Tensor not_a_number = full({}, std::nan(""));
    const auto step = jit(
        [&](const Tensor& x) {
          auto [loss, grads] =
              value_and_grad(model, [&] { return sum(model(x + random::normal(rngs(), {4}))); });
          optimizer.update(model, grads);
          const ScopedMode evaluating(model, Mode::eval);
          return where(loss == not_a_number, 0, loss + sum(model(x)));
        },
        options);
    std::vector<float> results;
    for (int i = 0; i < 8; ++i) {
      set_mode(model, i % 3 == 2 ? Mode::eval : Mode::train);
      results.push_back(step(ones({2 + i % 2, 4})).item<float>());
    }
    return results;
  };
  EXPECT_EQ(losses(kChecked), losses({}));
}

}  // namespace
}  // namespace weft::test
