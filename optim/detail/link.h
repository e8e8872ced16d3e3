#pragma once

#include <weft/distributed/group.h>
#include <weft/graph/module/split.h>
#include <weft/optim/step.h>

#include <concepts>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

// Users' rules with their C++ types erased.
namespace weft::detail {

/// Copies of a chain share their rules; an optimizer has its own.
class AnyRule {
 public:
  virtual ~AnyRule() = default;

  virtual void walk(Visitor& visitor, const Path& path) const = 0;
  virtual std::shared_ptr<const AnyRule> rebuild(Rebuilder& rebuilder) const = 0;
};

class TensorRule : public AnyRule {
 public:
  virtual State init(const Tensor& param) const = 0;
  /// `slots` are in the order of `init`, and are replaced with their new values.
  virtual Tensor update(const Tensor& grad, std::span<Tensor> slots, const optim::Step& step) const = 0;
  /// The rule's estimate of the arithmetic in its matrix products and factorizations, in an average step.
  virtual double operations(const Shape& param) const = 0;
};

class TreeRule : public AnyRule {
 public:
  struct Slots {
    State values;
    std::shared_ptr<const void> structure;  // the `Structure` of the rule's own type of slots
  };

  virtual bool is_gate() const = 0;
  virtual Slots init(const State& params) const = 0;
  /// `proceed` is undefined unless the rule is a gate.
  virtual optim::Gated update(const State& grads, Slots& slots, const optim::TreeStep& step) const = 0;
};

/// A rule and its place in a chain.
struct Link {
  struct Averaging {
    distributed::Group group;
    int64_t bucket_bytes;
  };

  std::shared_ptr<const AnyRule> rule;
  std::string name;
  /// What comes before the names of its hyperparameters, such as "head.".
  std::string group;
  /// It applies to the parameters that all of `masks` choose and none of `exclusions`.
  std::vector<Filter> masks;
  std::vector<Filter> exclusions;

  /// Set if it is `average_gradients`.
  std::optional<Averaging> averaging;
  /// Whether one rank keeps a parameter's slots for all.
  bool is_sharded = false;
  /// Whether it is `accumulate`, the one gate that opens on all ranks at once whatever their gradients.
  bool accumulates = false;
  /// Whether its slots are weights to evaluate with, which every rank needs.
  bool keeps_weights = false;

  bool applies_to(const Leaf& leaf) const;
  const TensorRule* tensor_rule() const { return dynamic_cast<const TensorRule*>(rule.get()); }
  const TreeRule* tree_rule() const { return dynamic_cast<const TreeRule*>(rule.get()); }
};

/// `name`, once checked; if it is empty, the name of `type` in snake case.
std::string rule_name(std::string_view who, std::string name, const std::type_info& type);

/// `name` for its first use, and then `name_2`, `name_3`.
std::string numbered(const std::string& name, int use);

/// Copies the tensors of `updated` over `slots`. Throws if there are not as many.
void store_slots(TreeRef updated, std::span<Tensor> slots);

template <class Rule, class Grads, class Step>
concept RuleWithSlots = requires(const Rule& rule, const Grads& x, decltype(rule.init(x))& slots,
                                 const Step& step) { rule.update(x, slots, step); };

template <class Rule, class Grads, class Step>
concept RuleWithoutSlots =
    requires(const Rule& rule, const Grads& x, const Step& step) { rule.update(x, step); };

template <class Interface, class Derived, class Rule>
class RuleOf : public Interface {
 public:
  explicit RuleOf(Rule rule) : rule_(std::move(rule)) {}

  void walk(Visitor& visitor, const Path& path) const final {
    visitor.held_type(typeid(Derived), path);
    detail::walk(rule_, visitor, path);
  }
  std::shared_ptr<const AnyRule> rebuild(Rebuilder& rebuilder) const final {
    return std::make_shared<Derived>(detail::rebuild(rule_, rebuilder));
  }

 protected:
  const Rule& rule() const { return rule_; }

 private:
  Rule rule_;
};

template <class Rule>
class TensorRuleOf final : public RuleOf<TensorRule, TensorRuleOf<Rule>, Rule> {
 public:
  using RuleOf<TensorRule, TensorRuleOf, Rule>::RuleOf;

  State init([[maybe_unused]] const Tensor& param) const override {
    if constexpr (kHasSlots) {
      return state(this->rule().init(param), of<Tensor>);
    } else {
      return {};
    }
  }

  Tensor update(const Tensor& grad, [[maybe_unused]] std::span<Tensor> slots,
                const optim::Step& step) const override {
    if constexpr (kHasSlots) {
      // These rules are always traced, so init costs nothing here: it only lends the slots their structure.
      auto typed = with_tensors(this->rule().init(step.param), slots);
      Tensor update = this->rule().update(grad, typed, step);
      store_slots(tree_ref(typed), slots);
      return update;
    } else {
      return this->rule().update(grad, step);
    }
  }

  double operations([[maybe_unused]] const Shape& param) const override {
    if constexpr (requires { this->rule().operations(param); }) {
      return this->rule().operations(param);
    } else {
      return 0;
    }
  }

 private:
  static constexpr bool kHasSlots = RuleWithSlots<Rule, Tensor, optim::Step>;
};

template <class Rule>
class TreeRuleOf final : public RuleOf<TreeRule, TreeRuleOf<Rule>, Rule> {
 public:
  using RuleOf<TreeRule, TreeRuleOf, Rule>::RuleOf;

  bool is_gate() const override {
    return std::same_as<decltype(apply({}, std::declval<TreeRule::Slots&>(), {})), optim::Gated>;
  }

  TreeRule::Slots init([[maybe_unused]] const State& params) const override {
    if constexpr (kHasSlots) {
      auto typed = this->rule().init(params);
      return {state(typed, of<Tensor>), std::make_shared<const Structure<decltype(typed)>>(typed)};
    } else {
      return {};
    }
  }

  optim::Gated update(const State& grads, TreeRule::Slots& slots,
                      const optim::TreeStep& step) const override {
    return optim::Gated{apply(grads, slots, step)};
  }

 private:
  static constexpr bool kHasSlots = RuleWithSlots<Rule, State, optim::TreeStep>;

  auto apply(const State& grads, [[maybe_unused]] TreeRule::Slots& slots, const optim::TreeStep& step) const {
    if constexpr (kHasSlots) {
      using Typed = decltype(this->rule().init(grads));
      Typed typed = merge(*static_cast<const Structure<Typed>*>(slots.structure.get()), slots.values);
      auto result = this->rule().update(grads, typed, step);
      slots.values = state(typed, of<Tensor>);
      return result;
    } else {
      return this->rule().update(grads, step);
    }
  }
};

}  // namespace weft::detail
