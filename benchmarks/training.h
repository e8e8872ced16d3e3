#pragma once

#include <weft/weft.h>

#include "harness.h"

namespace bench {

/// Times compiled training steps of a `model` that returns its loss when called with the tensors of `batch`.
template <class Model, class... Batch>
support::Figures time_training(const Budget& budget, Model& model, weft::Optimizer optimizer,
                               const Batch&... batch) {
  const auto step = weft::jit([](Model& trained, weft::Optimizer& updater, const Batch&... tensors) {
    auto [loss, grads] = weft::value_and_grad(trained, [&] { return trained(tensors...); });
    updater.update(trained, grads);
    return loss;
  });
  support::Figures figures =
      time_steps([&] { return step(model, optimizer, batch...).template item<double>(); }, budget);

  const weft::JitStats stats = step.stats();
  figures.insert(figures.begin(),
                 {{"params", weft::count_params(model)}, {"compile_s", stats.compile_seconds}});
  figures.push_back({"compiles", stats.compiles});
  return figures;
}

}  // namespace bench
