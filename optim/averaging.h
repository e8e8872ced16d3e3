#pragma once

#include <weft/graph/module/update.h>
#include <weft/optim/hyper.h>
#include <weft/optim/optimizer.h>

#include <cstdint>

namespace weft::optim {

struct WeightAveragingOptions {
  /// 1 weights all steps alike (Izmailov et al., "Averaging weights leads to wider optima and better
  /// generalization", 2018).
  Hyper decay = 0.999;
  /// How many updates to leave out at first. Until they are over, the average is the latest weights.
  int64_t start = 0;
};

/// Keeps a moving average of the weights after each update, and passes updates on. It comes last in a chain.
/// The nth weights get the share max(1 - decay, 1 / n), so that the initial ones leave no trace.
Transformation average_weights(const WeightAveragingOptions& options = {});

/// The averages by their parameters' paths, in at least f32.
State averaged_weights(const Optimizer& optimizer);

}  // namespace weft::optim

namespace weft::detail {
/// `averaged_weights`, each with the dtype that it has in `params`.
State averages_like(const State& params, const Optimizer& optimizer);
}  // namespace weft::detail

namespace weft::optim {

/// A clone of `model` that has the averages in place of its weights.
template <class Model>
auto averaged_model(const Model& model, const Optimizer& optimizer) {
  auto copy = clone(model);
  update(copy, detail::averages_like(state(model, of<Param>), optimizer));
  return copy;
}

}  // namespace weft::optim
