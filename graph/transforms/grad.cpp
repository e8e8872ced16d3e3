#include <weft/core/ops/creation.h>
#include <weft/graph/module/leaves.h>
#include <weft/graph/transforms/grad.h>
#include <weft/graph/transforms/supervise.h>
#include <weft/graph/transforms/tape.h>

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

std::vector<Tensor> differentiate_loss(Tape& tape, TreeRef returned) {
  const std::vector<Tensor> tensors = tensors_of(returned);
  if (tensors.empty())
    fail("grad: the function returned no tensor; return the loss, or a tuple that starts with it");
  const Tensor& loss = tensors.front();
  if (loss.rank() != 0 || !is_floating(loss.dtype())) {
    fail("grad: the loss is ", type_of(loss),
         ", but must be one float, of shape []; reduce it with mean or sum");
  }
  Trace::require_in_scope("grad", loss);
  const Tensor seed = ones_like(loss);
  return tape.backward(std::span(&loss, 1), std::span(&seed, 1));
}

}  // namespace

State model_gradients(TreeRef model, const Filter& filter, FunctionRef<TreeRef()> run) {
  const std::vector<Leaf> leaves = trainable_leaves("grad", model, filter);
  Tape tape;
  TreeRef returned{};
  {
    WatchedVariables watched;
    for (const Leaf& leaf : leaves) watched.add(*leaf.variable(), tape.watch(leaf.value()));
    supervise("grad", std::span(&model, 1), [&] { returned = run(); });
  }
  const std::vector<Tensor> gradients = differentiate_loss(tape, returned);

  if (std::ranges::none_of(gradients, &Tensor::defined)) {
    std::vector<std::string> paths;
    std::ranges::transform(leaves, std::back_inserter(paths), &Leaf::path);
    fail("grad: the loss depends on none of the selected parameters (", list_paths(paths),
         "); compute it inside the function, from the model that was passed");
  }
  State grads;
  for (size_t i = 0; i < leaves.size(); ++i) {
    leaves[i].add_to(grads, gradients[i].defined() ? gradients[i] : zeros_like(leaves[i].stored()));
  }
  return grads;
}

std::vector<Tensor> argument_gradients(TreeRef argument, FunctionRef<TreeRef(std::span<const Tensor>)> run) {
  for (const Leaf& leaf : leaves_of(argument)) {
    const std::string where = locate_argument(0, leaf.path());
    if (leaf.field == nullptr) {
      fail("grad: ", where, " is a variable; differentiate a model with grad(model, [&] { ... })");
    }
    if (!is_floating(leaf.field->dtype())) {
      fail("grad: ", where, " is ", type_of(*leaf.field), ", but only floats have gradients; cast it to f32");
    }
  }
  std::vector<Tensor> watched = tensors_of(argument);
  if (watched.empty())
    fail("grad: argument 0 holds no tensor to differentiate with respect to; pass a Tensor");

  Tape tape;
  for (Tensor& tensor : watched) tensor = tape.watch(tensor);
  std::vector<Tensor> gradients = differentiate_loss(tape, run(watched));
  for (size_t i = 0; i < watched.size(); ++i) {
    if (!gradients[i].defined()) gradients[i] = zeros_like(watched[i]);
  }
  return gradients;
}

}  // namespace weft::detail
