#pragma once

#include <weft/graph/module/filter.h>
#include <weft/optim/transformation.h>

#include <memory>
#include <vector>

namespace weft {

/// What an optimizer keeps between steps.
struct OptimizerState : Variable {
  using Variable::Variable;
};

/// A transformation together with its state for one model.
///
/// It is a module, so it is passed to `jit`, cloned and saved like one. Its leaves are `count` and
/// `slots.<link>.<parameter>.<slot>`, such as `slots.0.up.weight.m`. It holds no reference to the model.
class Optimizer {
 public:
  /// Trains the `Param`s of `model` that `filter` chooses. The others get no slots and never change.
  template <class Model>
  Optimizer(const Model& model, const optim::Transformation& transformation,
            const Filter& filter = everything)
      : Optimizer(detail::tree_ref(model), transformation, filter) {}

  /// One step. `grads` must hold a gradient for exactly the parameters that are trained.
  template <class Model>
  void update(const Model& model, const State& grads) const {
    update(detail::tree_ref(model), grads);
  }

  /// How many updates have been completed: i32, of shape [].
  Tensor count() const { return count_.value(); }

  using WeftSelfReflecting = Optimizer;
  void weft_walk(detail::Visitor& visitor, const detail::Path& path) const;
  Optimizer weft_rebuild(detail::Rebuilder& rebuilder) const;

 private:
  struct Layout;
  class Update;

  Optimizer(detail::TreeRef model, const optim::Transformation& transformation, const Filter& filter);
  Optimizer(const Optimizer& original, detail::Rebuilder& rebuilder);
  void update(detail::TreeRef model, const State& grads) const;

  optim::Transformation transformation_;
  OptimizerState count_;
  std::vector<OptimizerState> slots_;
  std::shared_ptr<const Layout> layout_;
};

}  // namespace weft
