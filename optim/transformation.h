#pragma once

#include <weft/graph/module/split.h>

#include <concepts>
#include <memory>
#include <span>
#include <vector>

namespace weft::optim {

/// What a rule may know besides the gradient.
struct Step {
  /// The parameter before this update. Like the gradient, it arrives as f32 if it is stored as bf16 or f16.
  Tensor param;
  /// How many updates have been completed: i32, of shape [].
  Tensor count;
};

}  // namespace weft::optim

namespace weft::detail {

/// One link of a chain, with its C++ type erased. Copies of a chain share it; an optimizer has its own.
class Link {
 public:
  virtual ~Link() = default;

  virtual void walk(Visitor& visitor, const Path& path) const = 0;
  virtual std::shared_ptr<const Link> rebuild(Rebuilder& rebuilder) const = 0;
};

class TensorLink : public Link {
 public:
  virtual State init(const Tensor& param) const = 0;
  /// `slots` are in the order of `init`, and are replaced with their new values.
  virtual Tensor update(const Tensor& grad, std::span<Tensor> slots, const optim::Step& step) const = 0;
};

class TreeLink : public Link {
 public:
  virtual State update(const State& grads, const State& params, const Tensor& count) const = 0;
};

template <class Interface, class Derived, class Rule>
class LinkOf : public Interface {
 public:
  explicit LinkOf(Rule rule) : rule_(std::move(rule)) {}

  void walk(Visitor& visitor, const Path& path) const final {
    visitor.held_type(typeid(Derived), path);
    detail::walk(rule_, visitor, path);
  }
  std::shared_ptr<const Link> rebuild(Rebuilder& rebuilder) const final {
    return std::make_shared<Derived>(detail::rebuild(rule_, rebuilder));
  }

 protected:
  const Rule& rule() const { return rule_; }

 private:
  Rule rule_;
};

template <class Rule>
concept RuleWithSlots =
    requires(const Rule& rule, const Tensor& x, decltype(rule.init(x))& slots, const optim::Step& step) {
      { rule.update(x, slots, step) } -> std::convertible_to<Tensor>;
    };

template <class Rule>
concept RuleWithoutSlots = requires(const Rule& rule, const Tensor& x, const optim::Step& step) {
  { rule.update(x, step) } -> std::convertible_to<Tensor>;
};

/// Copies the tensors of `updated` over `slots`. Throws if there are not as many.
void store_slots(TreeRef updated, std::span<Tensor> slots);

template <class Rule>
class TensorLinkOf final : public LinkOf<TensorLink, TensorLinkOf<Rule>, Rule> {
 public:
  using LinkOf<TensorLink, TensorLinkOf, Rule>::LinkOf;

  State init([[maybe_unused]] const Tensor& param) const override {
    if constexpr (RuleWithSlots<Rule>) {
      return state(this->rule().init(param), of<Tensor>);
    } else {
      return {};
    }
  }

  Tensor update(const Tensor& grad, [[maybe_unused]] std::span<Tensor> slots,
                const optim::Step& step) const override {
    if constexpr (RuleWithSlots<Rule>) {
      // Rules are always traced, so init costs nothing here: it only lends the slots their structure.
      TensorReplacer replacer(slots);
      auto typed = detail::rebuild(this->rule().init(step.param), replacer);
      Tensor update = this->rule().update(grad, typed, step);
      store_slots(tree_ref(typed), slots);
      return update;
    } else {
      return this->rule().update(grad, step);
    }
  }
};

template <class Rule>
class TreeLinkOf final : public LinkOf<TreeLink, TreeLinkOf<Rule>, Rule> {
 public:
  using LinkOf<TreeLink, TreeLinkOf, Rule>::LinkOf;

  State update(const State& grads, const State& params, const Tensor& count) const override {
    return this->rule().update(grads, params, count);
  }
};

}  // namespace weft::detail

namespace weft::optim {

/// A chain of rules that turns gradients into updates, which an `Optimizer` adds to the parameters.
/// It holds no state, so one can serve many optimizers.
class Transformation {
 public:
  using Links = std::vector<std::shared_ptr<const detail::Link>>;

  /// Passes gradients through unchanged.
  Transformation() = default;
  explicit Transformation(Links links) : links_(std::move(links)) {}

  const Links& links() const { return links_; }

  using WeftSelfReflecting = Transformation;
  void weft_walk(detail::Visitor& visitor, const detail::Path& path) const;
  Transformation weft_rebuild(detail::Rebuilder& rebuilder) const;

 private:
  Links links_;
};

/// Each transformation in turn, on what the one before it gave.
Transformation chain(const std::vector<Transformation>& parts);

template <std::same_as<Transformation>... Parts>
Transformation chain(const Parts&... parts) {
  return chain(std::vector<Transformation>{parts...});
}

/// Applies `rule` to each parameter's gradient. A rule is a module with these two functions, where `Slots` is
/// any tree of tensors that it keeps for each parameter between steps:
///
///     Slots init(const Tensor& param) const;
///     Tensor update(const Tensor& grad, Slots& slots, const Step& step) const;
///
/// A rule that keeps nothing has only `Tensor update(const Tensor& grad, const Step& step) const`.
/// It is traced once per distinct shape and dtype, and fused with the per-tensor rules beside it.
template <class Rule>
  requires detail::RuleWithSlots<Rule> || detail::RuleWithoutSlots<Rule>
Transformation per_tensor(Rule rule) {
  return Transformation({std::make_shared<const detail::TensorLinkOf<Rule>>(std::move(rule))});
}

/// Applies `rule` to all gradients at once. It is a module with this function, which returns the same paths:
///
///     State update(const State& grads, const State& params, const Tensor& count) const;
template <class Rule>
Transformation whole_tree(Rule rule) {
  return Transformation({std::make_shared<const detail::TreeLinkOf<Rule>>(std::move(rule))});
}

}  // namespace weft::optim
