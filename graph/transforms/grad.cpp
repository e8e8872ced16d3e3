#include <weft/core/ops/creation.h>
#include <weft/graph/transforms/grad.h>
#include <weft/graph/transforms/watched.h>

#include <algorithm>

namespace weft::detail {
namespace {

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
  Tape tape;
  TreeRef returned{};
  const WatchedModel watched("grad", tape, model, filter, [&] { returned = run(); });
  const std::vector<Tensor> gradients = differentiate_loss(tape, returned);
  if (std::ranges::none_of(gradients, &Tensor::defined)) {
    fail("grad: the loss depends on none of the selected parameters (", list_paths(watched.paths()),
         "); compute it inside the function, from the model that was passed");
  }
  return watched.by_path(gradients);
}

std::vector<Tensor> argument_gradients(TreeRef argument, FunctionRef<TreeRef(std::span<const Tensor>)> run) {
  Tape tape;
  const std::vector<Tensor> watched = watch_argument("grad", tape, argument);
  return or_zeros(differentiate_loss(tape, run(watched)), watched);
}

}  // namespace weft::detail
