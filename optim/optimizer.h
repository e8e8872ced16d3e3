#pragma once

#include <weft/graph/module/filter.h>
#include <weft/optim/transformation.h>

#include <memory>
#include <string_view>
#include <vector>

namespace weft {
namespace detail {
struct OptimizerLayout;
}

/// What an optimizer keeps between steps.
struct OptimizerState : Variable {
  using Variable::Variable;
};

/// A transformation together with its state for one model.
///
/// It is a module, so it is passed to `jit`, cloned and saved like one. Its leaves are `count` and
/// `slots.<rule>.<parameter>.<slot>`, such as `slots.adam.up.weight.m`. It holds no reference to the model.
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
    update(detail::tree_ref(model), grads, Tensor());
  }

  /// The same, for gradients that are the mean over `examples`, a number of shape [] such as the count of
  /// tokens that are not padding. `optim::accumulate` and `optim::average_gradients` weight them by it.
  template <class Model>
  void update(const Model& model, const State& grads, const Tensor& examples) const {
    update(detail::tree_ref(model), grads, checked_examples(examples));
  }
  template <class Model>
  void update(const Model& model, const State& grads, double examples) const {
    update(detail::tree_ref(model), grads, checked_examples(examples));
  }

  /// How many updates have been completed: i32, of shape []. Those that a gate held back do not count.
  Tensor count() const { return count_.value(); }

  /// The slots of the rule called `rule`, with `slots.<rule>.` left off their paths. Of a rule inside
  /// `optim::sharded`, those that this rank keeps.
  State slots(std::string_view rule) const;

  /// The value that the next update will use for the `optim::Hyper` fields called `name`, such as
  /// "learning_rate" or "b1". Throws if there is none, or several that differ.
  double hyper(std::string_view name) const;
  /// Sets them between steps, in place of their number, tensor or schedule. Nothing is compiled again, unless
  /// it was a schedule.
  void set_hyper(std::string_view name, double value);

 private:
  friend struct detail::ModuleAccess;
  using WeftSelfReflecting = Optimizer;
  void weft_walk(detail::Visitor& visitor, const detail::Path& path) const;
  Optimizer weft_rebuild(detail::Rebuilder& rebuilder) const;

  Optimizer(detail::TreeRef model, const optim::Transformation& transformation, const Filter& filter);
  Optimizer(const Optimizer& original, detail::Rebuilder& rebuilder);
  void update(detail::TreeRef model, const State& grads, const Tensor& examples) const;
  static Tensor checked_examples(const Tensor& examples);
  Tensor checked_examples(double examples) const;

  optim::Transformation transformation_;
  OptimizerState count_;
  std::vector<OptimizerState> slots_;
  std::shared_ptr<const detail::OptimizerLayout> layout_;
};

}  // namespace weft
