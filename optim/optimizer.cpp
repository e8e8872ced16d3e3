#include <weft/core/autocast.h>
#include <weft/core/checks.h>
#include <weft/core/ops.h>
#include <weft/graph/transforms/jit.h>
#include <weft/optim/detail/chain_run.h>
#include <weft/optim/detail/rank_layout.h>
#include <weft/optim/hyper.h>
#include <weft/optim/optimizer.h>

#include <algorithm>
#include <set>
#include <unordered_map>
#include <unordered_set>

namespace weft {

using namespace detail;

namespace {

/// One of each for every trained parameter.
struct Matched {
  std::vector<const Variable*> variables;
  std::vector<Tensor> params;
  std::vector<Tensor> grads;
};

Matched match(const OptimizerLayout& layout, TreeRef model, const State& grads) {
  const std::vector<Leaf> leaves = leaves_of(model);
  std::unordered_map<std::string_view, const Variable*> by_path;
  for (const Leaf& leaf : leaves) by_path.emplace(leaf.path(), leaf.variable());

  Matched matched;
  std::unordered_set<const Tensor*> used;
  for (const auto& [path, type, owner, stages] : layout.parameters) {
    const Variable* variable = by_path[path];
    if (variable == nullptr) {
      fail("Optimizer: this model has no parameter \"", path,
           "\"; pass the model that the optimizer was made for");
    }
    const Tensor& param = matched.params.emplace_back(matched.variables.emplace_back(variable)->value());
    if (type_of(param) != type) {
      fail("Optimizer: \"", path, "\" is ", type_of(param), ", but was ", type,
           " when the optimizer was made; make a new one");
    }
    const Tensor* grad = grads.find(path);
    if (grad == nullptr || !grad->defined()) {
      fail("Optimizer: there is no gradient for \"", path,
           "\"; give value_and_grad and Optimizer the same filter");
    }
    if (grad->shape() != type.shape || widen_half(grad->dtype()) != widen_half(type.dtype)) {
      fail("Optimizer: the gradient for \"", path, "\" is ", type_of(*grad), ", but must be ", type,
           " like the parameter");
    }
    matched.grads.push_back(*grad);
    used.insert(grad);
  }
  for (const auto& [path, grad] : grads) {
    if (used.contains(&grad)) continue;
    fail("Optimizer: got a gradient for \"", path,
         "\", which it does not train; give value_and_grad and Optimizer the same filter");
  }
  return matched;
}

class HyperFinder final : public Visitor {
 public:
  struct Found {
    std::string name;
    optim::Hyper* hyper;
  };

  explicit HyperFinder(const optim::Transformation& transformation) {
    wants_modules = true;
    for (const Link& link : links_of(transformation)) {
      group_ = link.group;
      link.rule->walk(*this, {});
    }
  }

  const std::vector<Found>& found() const { return found_; }

  void module(const void* object, const std::type_info& type, const Path& path) override {
    if (type != typeid(optim::Hyper)) return;
    const std::string text = path.text();
    // Walks are const, but an optimizer's rules are its own.
    auto* hyper = const_cast<optim::Hyper*>(static_cast<const optim::Hyper*>(object));
    found_.push_back({group_ + text.substr(text.rfind('.') + 1), hyper});
  }

 private:
  std::string group_;
  std::vector<Found> found_;
};

double value_of(const optim::Hyper& hyper, const Tensor& count) {
  const std::optional<double> number = hyper.number();
  return number ? *number : hyper.at(count, DType::f64).item<double>();
}

/// Several rules may share a hyperparameter, each with a field of its own.
std::vector<optim::Hyper*> hypers_called(std::string_view who, std::string_view name,
                                         const optim::Transformation& transformation, const Tensor& count) {
  if (inside_transform())
    fail(who, ": \"", name, "\" is read and set between steps; call this outside jit and grad");
  std::vector<optim::Hyper*> hypers;
  std::set<std::string> others;
  const HyperFinder finder(transformation);
  for (const auto& [found_name, hyper] : finder.found()) {
    if (found_name == name) {
      hypers.push_back(hyper);
    } else {
      others.insert(found_name);
    }
  }
  if (hypers.empty()) {
    fail(who, ": the optimizer has no hyperparameter \"", name, "\"; it has ",
         others.empty() ? "none" : join(others));
  }
  for (const optim::Hyper* other : std::span(hypers).subspan(1)) {
    if (value_of(*other, count) == value_of(*hypers.front(), count)) continue;
    fail(who, ": \"", name, "\" is ", value_of(*hypers.front(), count), " in one rule and ",
         value_of(*other, count), " in another; give the groups of a partition names to tell them apart");
  }
  return hypers;
}

}  // namespace

// The rules are copied because their hyperparameters are this optimizer's own, to be set and loaded.
Optimizer::Optimizer(TreeRef model, const optim::Transformation& transformation, const Filter& filter)
    : transformation_(clone(transformation)), count_(zeros({}, DType::i32)) {
  const std::vector<Leaf> trained = trainable_leaves("Optimizer", model, filter);
  const DeviceScope scope(trained.front().stored().device());
  const auto full_precision = autocast(DType::f32);
  count_.assign(zeros({}, DType::i32));

  const HyperFinder finder(transformation_);
  for (const auto& [name, hyper] : finder.found()) {
    if (const std::optional<double> number = hyper->number()) hyper->set(*number);
  }

  auto [layout, slot_values] = lay_out(links_of(transformation_), model, trained);
  for (Tensor& value : slot_values) slots_.emplace_back(std::move(value));
  layout_ = std::make_shared<const OptimizerLayout>(std::move(layout));
}

Optimizer::Optimizer(const Optimizer& original, Rebuilder& rebuilder)
    : transformation_(rebuild(original.transformation_, rebuilder)),
      count_(rebuild(original.count_, rebuilder)),
      slots_(rebuild(original.slots_, rebuilder)),
      layout_(original.layout_) {}

// Nothing is assigned until all of it has been worked out, so a step that fails changes nothing.
void Optimizer::update(TreeRef model, const State& grads, const Tensor& examples) const {
  // The count is read first: it throws for an optimizer that was moved from, which has no layout.
  OptimizerValues values{.count = count()};
  const DeviceScope scope(values.count.device());
  const auto full_precision = autocast(DType::f32);
  Matched matched = match(*layout_, model, grads);
  values.params = std::move(matched.params);
  for (const OptimizerState& slot : slots_) values.slots.push_back(slot.value());

  values =
      run_chain(links_of(transformation_), *layout_, std::move(values), std::move(matched.grads), examples);

  for (size_t i = 0; i < values.params.size(); ++i) matched.variables[i]->assign(values.params[i]);
  for (size_t i = 0; i < slots_.size(); ++i) slots_[i].assign(values.slots[i]);
  count_.assign(values.count);
}

Tensor Optimizer::checked_examples(const Tensor& examples) {
  require_defined("Optimizer", "examples", examples);
  if (examples.rank() != 0)
    fail("Optimizer: examples has shape ", examples.shape(), ", but must be one number, of shape []");
  return cast(examples, DType::f32);
}

Tensor Optimizer::checked_examples(double examples) const {
  require_nonnegative("Optimizer", "examples", examples);
  const DeviceScope scope(count().device());
  return full({}, examples, DType::f32);
}

State Optimizer::slots(std::string_view rule) const {
  const std::string prefix = concat("slots.", rule, '.');
  State found;
  std::set<std::string> rules;
  for (size_t i = 0; i < slots_.size(); ++i) {
    const std::string& path = layout_->slots[i].path;
    if ((path + '.').starts_with(prefix))
      found.set(path.substr(std::min(path.size(), prefix.size())), slots_[i].value());
    rules.insert(links_of(transformation_)[layout_->slots[i].link].name);
  }
  const auto is_the_rules = [&](const auto& slot) { return slot.path.starts_with(prefix); };
  if (found.empty() && std::ranges::none_of(layout_->sharded_slots, is_the_rules)) {
    fail("slots: no rule called \"", rule,
         "\" keeps slots; those that do are: ", rules.empty() ? "none" : join(rules));
  }
  return found;
}

double Optimizer::hyper(std::string_view name) const {
  return value_of(*hypers_called("hyper", name, transformation_, count()).front(), count());
}

void Optimizer::set_hyper(std::string_view name, double value) {
  const std::vector<optim::Hyper*> hypers = hypers_called("set_hyper", name, transformation_, count());
  for (const optim::Hyper* hyper : hypers) hyper->require_in_range("set_hyper", name, value);
  const DeviceScope scope(count().device());
  bool is_seen_by_traces = true;
  for (optim::Hyper* hyper : hypers) is_seen_by_traces &= hyper->set(value);
  // A function that captured this optimizer has frozen its plain fields. It is traced again once a variable
  // that it read is replaced.
  if (!is_seen_by_traces) count_ = OptimizerState(count());
}

void Optimizer::weft_walk(Visitor& visitor, const Path& path) const {
  walk(transformation_, visitor, Path(path, "transformation"));
  walk(count_, visitor, Path(path, "count"));
  visitor.integer("optimizer", layout_ ? layout_->id : 0, path);
  for (size_t i = 0; i < slots_.size(); ++i) visitor.variable(slots_[i], Path(path, layout_->slots[i].path));

  if (!layout_ || layout_->ranks.size() == 1) return;
  if (auto* collector = dynamic_cast<SpreadCollector*>(&visitor)) {
    std::vector<Tensor> values;
    values.reserve(slots_.size());
    for (const OptimizerState& slot : slots_) values.push_back(slot.value());
    describe_spread(links_of(transformation_), *layout_, values, path, *collector);
  }
}

Optimizer Optimizer::weft_rebuild(Rebuilder& rebuilder) const { return {*this, rebuilder}; }

}  // namespace weft
