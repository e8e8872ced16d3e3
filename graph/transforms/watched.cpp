#include <weft/core/ops/creation.h>
#include <weft/graph/transforms/supervise.h>
#include <weft/graph/transforms/watched.h>

#include <algorithm>
#include <unordered_map>

namespace weft::detail {
namespace {

/// Makes reads of some variables give their watched stand-ins.
class WatchedVariables final : public CellScope {
 public:
  void add(const Variable& variable, Tensor stand_in) {
    values_[VariableAccess::cell(variable).get()] = std::move(stand_in);
  }

  Tensor read(const VariableCellPtr& cell) override {
    const auto found = values_.find(cell.get());
    return found != values_.end() ? found->second : CellScope::read(cell);
  }

  void write(const VariableCellPtr& cell, Tensor value) override {
    values_.erase(cell.get());
    CellScope::write(cell, std::move(value));
  }

 private:
  std::unordered_map<const VariableCell*, Tensor> values_;
};

}  // namespace

WatchedModel::WatchedModel(std::string_view transform, Tape& tape, TreeRef model, const Filter& filter,
                           FunctionRef<void()> run)
    : leaves_(trainable_leaves(transform, model, filter)) {
  WatchedVariables watched;
  for (const Leaf& leaf : leaves_)
    watched.add(*leaf.variable(), stand_ins_.emplace_back(tape.watch(leaf.value())));
  supervise(transform, std::span(&model, 1), run);
}

std::vector<std::string> WatchedModel::paths() const {
  std::vector<std::string> paths;
  std::ranges::transform(leaves_, std::back_inserter(paths), &Leaf::path);
  return paths;
}

State WatchedModel::by_path(const std::vector<Tensor>& gradients) const {
  const std::vector<Tensor> values = or_zeros(gradients, stand_ins_);
  State state;
  for (size_t i = 0; i < leaves_.size(); ++i) leaves_[i].add_to(state, values[i]);
  return state;
}

std::vector<Tensor> watch_argument(std::string_view transform, Tape& tape, TreeRef argument) {
  for (const Leaf& leaf : leaves_of(argument)) {
    const std::string where = locate_argument(0, leaf.path());
    if (leaf.field == nullptr) {
      fail(transform, ": ", where,
           " is a variable; differentiate a model with grad(model, [&] { ... }), or pass its State");
    }
    if (!is_floating(leaf.field->dtype())) {
      fail(transform, ": ", where, " is ", type_of(*leaf.field),
           ", but only floats have gradients; cast it to f32");
    }
  }
  std::vector<Tensor> watched = tensors_of(argument);
  if (watched.empty())
    fail(transform, ": argument 0 holds no tensor to differentiate with respect to; pass a Tensor");
  for (Tensor& tensor : watched) tensor = tape.watch(tensor);
  return watched;
}

std::vector<Tensor> or_zeros(std::vector<Tensor> tensors, TensorSpan likes) {
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (!tensors[i].defined()) tensors[i] = zeros_like(likes[i]);
  }
  return tensors;
}

}  // namespace weft::detail
