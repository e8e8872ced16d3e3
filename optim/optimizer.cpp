#include <weft/core/ops.h>
#include <weft/core/tensor_impl.h>
#include <weft/graph/module/leaves.h>
#include <weft/graph/transforms/subroutine.h>
#include <weft/optim/optimizer.h>

#include <atomic>
#include <unordered_map>
#include <unordered_set>

namespace weft {

using namespace detail;

/// Which parameters are trained, and whose each slot is. Copies of an optimizer share it.
struct Optimizer::Layout {
  struct Parameter {
    std::string path;
    TensorType type;
    /// Link i has the slots from `first_slots[i]` up to `first_slots[i + 1]`.
    std::vector<size_t> first_slots;
  };

  int64_t id;  // stands for all the rest in a compiled function's key
  std::vector<Parameter> parameters;
  std::vector<std::string> slot_paths;
};

namespace {

std::atomic<int64_t> last_layout_id = 0;

Tensor widened(const Tensor& x) { return cast(x, widen_half(x.dtype())); }

const TensorLink* as_tensor_link(const std::shared_ptr<const Link>& link) {
  return dynamic_cast<const TensorLink*>(link.get());
}

}  // namespace

/// One step. Nothing is assigned until all of it has been worked out, so a step that fails changes nothing.
class Optimizer::Update {
 public:
  Update(const Optimizer& optimizer, TreeRef model, const State& grads)
      : optimizer_(optimizer),
        count_(optimizer.count()),
        layout_(*optimizer.layout_),
        links_(optimizer.transformation_.links()) {
    match(model, grads);
    for (const OptimizerState& slot : optimizer.slots_) slots_.push_back(slot.value());
  }

  void run() {
    const DeviceScope scope(count_.device());
    size_t first = 0;
    for (size_t link = 0; link < links_.size(); ++link) {
      if (as_tensor_link(links_[link]) != nullptr) continue;
      if (first < link) apply_per_tensor(first, link);
      apply_to_tree(static_cast<const TreeLink&>(*links_[link]));
      first = link + 1;
    }
    apply_per_tensor(first, links_.size());

    for (size_t i = 0; i < variables_.size(); ++i) variables_[i]->assign(updates_[i]);
    for (size_t i = 0; i < slots_.size(); ++i) optimizer_.slots_[i].assign(slots_[i]);
    optimizer_.count_.assign(count_ + 1);
  }

 private:
  void match(TreeRef model, const State& grads) {
    const std::vector<Leaf> leaves = leaves_of(model);
    std::unordered_map<std::string_view, const Variable*> by_path;
    for (const Leaf& leaf : leaves) by_path.emplace(leaf.path(), leaf.variable());

    std::unordered_set<const Tensor*> used;
    for (const auto& [path, type, first_slots] : layout_.parameters) {
      const Variable* variable = by_path[path];
      if (variable == nullptr) {
        fail("Optimizer: this model has no parameter \"", path,
             "\"; pass the model that the optimizer was made for");
      }
      const Tensor& param = params_.emplace_back(variables_.emplace_back(variable)->value());
      if (type_of(param) != type) {
        fail("Optimizer: \"", path, "\" is ", type_of(param), ", but was ", type,
             " when the optimizer was made; make a new one");
      }
      const Tensor* grad = grads.find(path);
      if (grad == nullptr) {
        fail("Optimizer: there is no gradient for \"", path,
             "\"; give value_and_grad and Optimizer the same filter");
      }
      if (grad->shape() != type.shape || widen_half(grad->dtype()) != widen_half(type.dtype)) {
        fail("Optimizer: the gradient for \"", path, "\" is ", type_of(*grad), ", but must be ", type,
             " like the parameter");
      }
      updates_.push_back(*grad);
      used.insert(grad);
    }
    for (const auto& [path, grad] : grads) {
      if (used.contains(&grad)) continue;
      fail("Optimizer: got a gradient for \"", path,
           "\", which it does not train; give value_and_grad and Optimizer the same filter");
    }
  }

  void apply_to_tree(const TreeLink& link) {
    State grads;
    State params;
    for (size_t i = 0; i < updates_.size(); ++i) {
      grads.set(layout_.parameters[i].path, widened(updates_[i]));
      params.set(layout_.parameters[i].path, widened(params_[i]));
    }
    const State transformed = link.update(grads, params, count_);
    for (size_t i = 0; i < updates_.size(); ++i) {
      const Layout::Parameter& parameter = layout_.parameters[i];
      const Tensor* update = transformed.find(parameter.path);
      if (update == nullptr) {
        fail("whole_tree: the rule gave no update for \"", parameter.path, "\"; return every path of grads");
      }
      updates_[i] = checked_update(*update, parameter);
    }
  }

  /// Links `first` up to `last`, fused into one function of (update, parameter, slots...) that gives
  /// (update, slots...). At the end of the chain it gives the new parameter in place of the update.
  void apply_per_tensor(size_t first, size_t last) {
    const Layout::Parameter* current = nullptr;  // the first of its type, when the body runs
    Subroutine rules([&](std::span<const Tensor> inputs) {
      const optim::Step step{widened(inputs[1]), count_};
      std::vector<Tensor> results(inputs.begin() + 1, inputs.end());
      results[0] = widened(inputs[0]);
      const std::vector<size_t>& bounds = current->first_slots;
      for (size_t link = first; link < last; ++link) {
        const auto slots =
            std::span(results).subspan(1 + bounds[link] - bounds[first], bounds[link + 1] - bounds[link]);
        results[0] = checked_update(as_tensor_link(links_[link])->update(results[0], slots, step), *current);
        check_slots(slots, bounds[link]);
      }
      if (last == links_.size()) results[0] = cast(step.param + results[0], current->type.dtype);
      return results;
    });

    for (size_t i = 0; i < updates_.size(); ++i) {
      current = &layout_.parameters[i];
      const auto slots = std::span(slots_).subspan(current->first_slots[first],
                                                   current->first_slots[last] - current->first_slots[first]);
      std::vector<Tensor> inputs{updates_[i], params_[i]};
      inputs.insert(inputs.end(), slots.begin(), slots.end());
      const std::vector<Tensor> results = rules(inputs);
      updates_[i] = results[0];
      std::copy(results.begin() + 1, results.end(), slots.begin());
    }
  }

  static Tensor checked_update(const Tensor& update, const Layout::Parameter& parameter) {
    if (update.shape() != parameter.type.shape) {
      fail("Optimizer: a rule gave an update of shape ", update.shape(), " for \"", parameter.path,
           "\", which needs ", parameter.type.shape);
    }
    return update;
  }

  void check_slots(std::span<const Tensor> updated, size_t first_slot) const {
    for (size_t slot = first_slot; const Tensor& value : updated) {
      if (type_of(value) != type_of(slots_[slot])) {
        fail("Optimizer: a rule changed \"", layout_.slot_paths[slot], "\" from ", type_of(slots_[slot]),
             " to ", type_of(value), "; a slot keeps the shape and dtype that init gave it");
      }
      ++slot;
    }
  }

  const Optimizer& optimizer_;
  Tensor count_;  // read before the layout: it throws for an optimizer that was moved from, which has none
  const Layout& layout_;
  const optim::Transformation::Links& links_;
  std::vector<Tensor> slots_;
  // One per trained parameter.
  std::vector<const Variable*> variables_;
  std::vector<Tensor> params_;
  std::vector<Tensor> updates_;
};

// The rules are copied because their tensors are leaves of this optimizer, which `update` and `load` replace.
Optimizer::Optimizer(TreeRef model, const optim::Transformation& transformation, const Filter& filter)
    : transformation_(clone(transformation)), count_(zeros({}, DType::i32)) {
  const std::vector<Leaf> leaves = trainable_leaves("Optimizer", model, filter);
  const DeviceScope scope(leaves.front().stored().device());
  count_.assign(zeros({}, DType::i32));

  Layout layout{.id = ++last_layout_id};
  for (const Leaf& leaf : leaves) {
    const Tensor param = widened(leaf.value());
    std::vector<size_t> first_slots{slots_.size()};
    for (size_t link = 0; link < transformation_.links().size(); ++link) {
      const TensorLink* rule = as_tensor_link(transformation_.links()[link]);
      for (const auto& [name, value] : rule != nullptr ? rule->init(param) : State()) {
        slots_.emplace_back(value);
        layout.slot_paths.push_back(concat("slots.", link, leaf.path().empty() ? "" : ".", leaf.path(),
                                           name.empty() ? "" : ".", name));
      }
      first_slots.push_back(slots_.size());
    }
    layout.parameters.push_back({leaf.path(), type_of(leaf.stored()), std::move(first_slots)});
  }
  layout_ = std::make_shared<const Layout>(std::move(layout));
}

Optimizer::Optimizer(const Optimizer& original, Rebuilder& rebuilder)
    : transformation_(rebuild(original.transformation_, rebuilder)),
      count_(rebuild(original.count_, rebuilder)),
      slots_(rebuild(original.slots_, rebuilder)),
      layout_(original.layout_) {}

void Optimizer::update(TreeRef model, const State& grads) const { Update(*this, model, grads).run(); }

void Optimizer::weft_walk(Visitor& visitor, const Path& path) const {
  walk(transformation_, visitor, Path(path, "transformation"));
  walk(count_, visitor, Path(path, "count"));
  visitor.integer("optimizer", layout_ ? layout_->id : 0, path);
  for (size_t i = 0; i < slots_.size(); ++i) visitor.variable(slots_[i], Path(path, layout_->slot_paths[i]));
}

Optimizer Optimizer::weft_rebuild(Rebuilder& rebuilder) const { return {*this, rebuilder}; }

}  // namespace weft
