#pragma once

#include <weft/graph/transforms/vmap.h>
#include <weft/optim/rules.h>

#include <optional>
#include <string>
#include <tuple>
#include <utility>

// Turns a rule that treats a parameter as a whole, and not element by element, into an optimizer.
namespace weft::detail {

/// `Rule`, on each entry of a parameter's first axis by itself.
template <class Rule>
struct PerLayer {
  Rule rule;

  using Slots = Rule::Slots;

  Slots init(const Tensor& params) const {
    if (params.rank() == 0)
      fail("optim: `stacked` chooses a parameter of shape [], which has no axis of layers");
    return vmap([&](const Tensor& param) { return rule.init(param); })(params);
  }

  Tensor update(const Tensor& grads, Slots& slots, const optim::Step& step) const {
    const auto one_layer = [&](const Tensor& grad, Slots own, const Tensor& param) {
      const Tensor update = rule.update(grad, own, {param, step.count});
      return std::pair(update, own);
    };
    Tensor updates;
    std::tie(updates, slots) = vmap(one_layer)(grads, slots, step.param);
    return updates;
  }

  double operations(const Shape& params) const {
    return static_cast<double>(params[0]) * rule.operations(params.slice(1));
  }
};

/// `rule` for every parameter, layer by layer for those that `stacked` chooses. Gradients are checked first:
/// these rules would spread one NaN over a whole matrix, and keep it.
template <class Rule>
optim::Transformation matrix_optimizer(const Rule& rule, const std::string& name,
                                       const std::optional<Filter>& stacked) {
  optim::Transformation update = optim::per_tensor(rule, name);
  if (stacked)
    update =
        optim::partition({{*stacked, optim::per_tensor(PerLayer<Rule>{rule}, name)}, {everything, update}});
  return optim::chain(optim::check_finite(), update);
}

}  // namespace weft::detail
