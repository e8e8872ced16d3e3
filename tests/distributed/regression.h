#pragma once

#include <weft/core/ops.h>
#include <weft/distributed/batches.h>
#include <weft/distributed/collectives.h>
#include <weft/graph/module/module.h>
#include <weft/graph/transforms/grad.h>
#include <weft/graph/transforms/jit.h>
#include <weft/nn/linear.h>
#include <weft/optim/data_parallel.h>
#include <weft/optim/optimizer.h>

#include <functional>
#include <vector>

#include "support/matchers.h"

// A small problem to train on ranks. What is expected of them comes from one process with the whole batch.
namespace weft::test {

/// Its weights are square, so a batch of more rows than `kWidth` gives SOAP statistics of full rank.
struct Regressor {
  static constexpr int64_t kWidth = 4;

  Regressor() = default;

  std::vector<nn::Linear> layers;
  WEFT_MODULE(Regressor, layers)  // Clang cannot reflect an aggregate of only a vector

  Tensor operator()(Tensor x) const {
    for (const nn::Linear& layer : layers) x = x + tanh(layer(x));
    return x;
  }
};

inline Regressor make_regressor(uint64_t seed) {
  const Rngs rngs(seed);
  Regressor model;
  for (int i = 0; i < 3; ++i) model.layers.emplace_back(Regressor::kWidth, Regressor::kWidth, rngs);
  return model;
}

class Regression {
 public:
  Regression(const distributed::Group& group, const optim::Transformation& rule)
      : model(make_regressor(group.rank())), optimizer(model, rule), group_(group) {
    distributed::broadcast(model, group);
  }

  /// The loss of the whole batch, which has `rows` and depends on `seed` alone.
  double step(int64_t seed, int64_t rows = 23, bool compiled = true) {
    const Tensor batch = random::normal(random::key(seed), {rows, 2, Regressor::kWidth});
    const Tensor own = distributed::own_rows(batch, group_);
    return (compiled ? compiled_ : eager_)(model, optimizer, own).item<double>();
  }

  Regressor model;
  Optimizer optimizer;

 private:
  using Step = std::function<Tensor(const Regressor&, const Optimizer&, const Tensor&)>;

  distributed::Group group_;
  Step eager_ = [group = group_](const Regressor& trained, const Optimizer& updater, const Tensor& batch) {
    // With no rows, the loss is NaN.
    const auto [loss, grads] = value_and_grad(
        trained, [&] { return mean(square(trained(batch[{Slice{}, 0}]) - batch[{Slice{}, 1}])); });
    const auto rows = static_cast<double>(batch.shape(0));
    updater.update(trained, grads, rows);
    return distributed::weighted_mean(loss, rows, group);
  };
  Step compiled_ = jit(eager_);
};

inline void expect_close(const State& actual, const State& expected, Tolerance tolerance) {
  EXPECT_EQ(actual.size(), expected.size());
  for (const auto& [path, value] : expected) EXPECT_THAT(actual.at(path), IsClose(value, tolerance)) << path;
}

}  // namespace weft::test
