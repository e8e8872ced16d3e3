#include <weft/core/ops.h>
#include <weft/graph/module/rngs.h>
#include <weft/graph/module/split.h>
#include <weft/graph/transforms/grad.h>
#include <weft/graph/transforms/jit.h>
#include <weft/optim/optimizer.h>
#include <weft/optim/optimizers.h>

#include "support/matchers.h"

namespace weft::test {
namespace {

constexpr int64_t kWidth = 256;
constexpr int64_t kWeightBytes = kWidth * kWidth * 4;

/// The first weight is an embedding, and the second is used twice.
using Weights = std::vector<Param>;

Weights make_weights() {
  const Rngs rngs(0);
  Weights weights;
  while (weights.size() < 12) weights.emplace_back(random::normal(rngs(), {kWidth, kWidth}) / 16);
  return weights;
}

Tensor train(Weights& weights, Optimizer& optimizer, const Tensor& ids) {
  auto [loss, grads] = value_and_grad(weights, [&] {
    Tensor x = embedding(weights[0].value(), ids);
    for (size_t i = 1; i < weights.size(); ++i) x = tanh(matmul(x, weights[i].value()));
    return mean(square(matmul(x, weights[1].value())));
  });
  optimizer.update(weights, grads);
  return loss;
}

void expect_equal(const Weights& actual, const Weights& expected, Tolerance tolerance) {
  for (size_t i = 0; i < actual.size(); ++i)
    EXPECT_THAT(actual[i].value(), IsClose(expected[i].value(), tolerance)) << i;
}

optim::Transformation sgd() { return optim::sgd({.learning_rate = 1.0, .momentum = 0.9}); }

TEST(EarlyUpdates, GradientsShareTheirMemory) {
  Weights weights = make_weights();
  Optimizer optimizer(weights, optim::adamw());

  const Compiled step = jit(train).trace(weights, optimizer, arange(4)).lower().compile();

  EXPECT_LT(step.arena_bytes(), 4 * kWeightBytes);  // of 12 gradients
}

TEST(EarlyUpdates, GiveWhatUpdatingLastDoes) {
  Weights compiled = make_weights();
  Weights eager = make_weights();
  Optimizer compiled_optimizer(compiled, sgd());
  Optimizer eager_optimizer(eager, sgd());
  const auto step = jit(train);

  for (int i = 0; i < 3; ++i) {
    step(compiled, compiled_optimizer, arange(4) + i);
    train(eager, eager_optimizer, arange(4) + i);
  }

  expect_equal(compiled, eager, {1e-6, 0});
}

TEST(EarlyUpdates, WaitForTheLastCheckOfAnIndex) {
  Weights weights = make_weights();
  Optimizer optimizer(weights, sgd());
  const auto step = jit([&](const Tensor& ids, int64_t room) {
    const Tensor loss = train(weights, optimizer, ids);
    // These ids have been checked, but against a larger table.
    return scatter_add(broadcast_to(loss, {room}), ids, 1);
  });

  EXPECT_ERROR(step(arange(4) + kWidth, 2 * kWidth), "256");
  EXPECT_ERROR(step(arange(4) + 100, 50), "100");

  expect_equal(weights, make_weights(), kExact);
}

TEST(SharedLaunches, StepsOfOneShapeKeepTheirOwnStridesAndOptions) {
  const auto f = [](const Tensor& x, const Tensor& y) {
    const Tensor counted = arange(4);
    return std::vector{matmul(x, y),
                       matmul(x, transpose(y)),
                       x + y,
                       x + transpose(y),
                       x + y[0],
                       softmax(x, -1),
                       log_softmax(x, -1),
                       counted * counted,
                       argsort(x[0]),
                       argsort(x[0], -1, SortOrder::descending)};
  };
  const Rngs rngs(0);
  const Tensor x = random::normal(rngs(), {4, 4});
  const Tensor y = random::normal(rngs(), {4, 4});

  const std::vector<Tensor> compiled = jit(f)(x, y);

  for (size_t i = 0; const Tensor& expected : f(x, y)) EXPECT_THAT(compiled[i++], IsClose(expected)) << i;
}

}  // namespace
}  // namespace weft::test
