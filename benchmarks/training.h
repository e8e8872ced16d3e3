#pragma once

#include <weft/weft.h>

#include "harness.h"

namespace bench {

/// One update of a `model` that returns its loss when called with the tensors of `batch`.
struct TrainingStep {
  weft::Filter trained = weft::everything;

  template <class Model, class... Batch>
  weft::Tensor operator()(Model& model, weft::Optimizer& optimizer, const Batch&... batch) const {
    auto [loss, grads] = weft::value_and_grad(model, trained, [&] { return model(batch...); });
    optimizer.update(model, grads);
    return loss;
  }
};

/// Times compiled training steps on one batch.
template <class Model, class... Batch>
support::Figures time_training(const Budget& budget, Model& model, weft::Optimizer optimizer,
                               const Batch&... batch) {
  const auto step = weft::jit(TrainingStep{});
  const support::Figures steps =
      time_steps([&] { return step(model, optimizer, batch...).template item<double>(); }, budget);
  return support::Figures{{"params", weft::count_params(model)}} + compile_figures(step.stats()) + steps;
}

}  // namespace bench
