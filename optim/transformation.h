#pragma once

#include <weft/optim/detail/link.h>

#include <concepts>
#include <memory>
#include <string>
#include <vector>

namespace weft::optim {
class Transformation;
}

namespace weft::detail {

const std::vector<Link>& links_of(const optim::Transformation& transformation);
optim::Transformation chain_of(std::vector<Link> links);

}  // namespace weft::detail

namespace weft::optim {

/// A chain of rules that turns gradients into updates, which an `Optimizer` adds to the parameters.
/// It holds no state, so one can serve many optimizers.
class Transformation {
 public:
  /// Passes gradients through unchanged.
  Transformation() = default;

 private:
  friend struct detail::ModuleAccess;
  using WeftSelfReflecting = Transformation;
  void weft_walk(detail::Visitor& visitor, const detail::Path& path) const;
  Transformation weft_rebuild(detail::Rebuilder& rebuilder) const;

  friend const std::vector<detail::Link>& detail::links_of(const Transformation& transformation);
  friend Transformation detail::chain_of(std::vector<detail::Link> links);
  explicit Transformation(std::vector<detail::Link> links);

  // Made once, because a walk may not allocate.
  struct Label {
    std::string segment;    // the link's name, unique in the chain
    std::string selection;  // its masks and exclusions
  };

  std::vector<detail::Link> links_;
  std::vector<Label> labels_;
};

/// Applies `rule` to each parameter's gradient. A rule is a module with these two functions, where `Slots` is
/// any tree of tensors that it keeps for each parameter between steps:
///
///     Slots init(const Tensor& param) const;
///     Tensor update(const Tensor& grad, Slots& slots, const Step& step) const;
///
/// A rule that keeps nothing has only `Tensor update(const Tensor& grad, const Step& step) const`.
/// It is traced once per distinct shape and dtype, and fused with the per-tensor rules beside it.
/// One that multiplies or factorizes matrices helps `sharded` to balance the ranks if it also has
/// `double operations(const Shape& param) const`: about how much arithmetic those take in an average step.
///
/// Its slots are saved as `slots.<name>.<parameter>.<slot>`. The default name is that of the rule's type in
/// snake case; give one, such as "adam", to be free to rename the type.
template <class Rule>
  requires detail::RuleWithSlots<Rule, Tensor, Step> || detail::RuleWithoutSlots<Rule, Tensor, Step>
Transformation per_tensor(Rule rule, std::string name = {}) {
  return detail::chain_of(
      {detail::Link{.rule = std::make_shared<detail::TensorRuleOf<Rule>>(std::move(rule)),
                    .name = detail::rule_name("per_tensor", std::move(name), typeid(Rule))}});
}

/// Applies `rule` to all gradients at once. It is a module with these two functions, of which the second
/// returns the paths that it was given, either as a `State` or `Gated`:
///
///     Slots init(const State& params) const;
///     State update(const State& grads, Slots& slots, const TreeStep& step) const;
///
/// A rule that keeps nothing has only `update(grads, step)`. Slots are saved as `slots.<name>.<slot>`.
template <class Rule>
  requires detail::RuleWithSlots<Rule, State, TreeStep> || detail::RuleWithoutSlots<Rule, State, TreeStep>
Transformation whole_tree(Rule rule, std::string name = {}) {
  return detail::chain_of(
      {detail::Link{.rule = std::make_shared<detail::TreeRuleOf<Rule>>(std::move(rule)),
                    .name = detail::rule_name("whole_tree", std::move(name), typeid(Rule))}});
}

/// Each transformation in turn, on what the one before it gave.
Transformation chain(const std::vector<Transformation>& parts);

template <std::same_as<Transformation>... Parts>
Transformation chain(const Parts&... parts) {
  return chain(std::vector<Transformation>{parts...});
}

/// `transformation` for the parameters that `filter` chooses. The others pass through it unchanged, so this
/// suits a piece such as weight decay; whole optimizers take `partition`.
Transformation masked(const Filter& filter, const Transformation& transformation);

/// One entry of a `partition`.
struct ParamGroup {
  Filter filter;
  Transformation transformation;
  /// If given, the group's hyperparameters are called `<name>.learning_rate` and so on.
  std::string name;
};

/// Gives each parameter to the first group that chooses it. Some group must: end with `everything`.
Transformation partition(const std::vector<ParamGroup>& groups);

}  // namespace weft::optim
