#include <weft/core/ops.h>
#include <weft/graph/transforms/derivatives.h>
#include <weft/graph/transforms/vmap.h>
#include <weft/graph/transforms/watched.h>

namespace weft {
namespace detail {
namespace {

/// The tensors of `given`, which must be like `expected`. Undefined ones take the place of those that are not
/// floats.
std::vector<Tensor> directions(std::string_view transform, std::string_view role, TreeRef given,
                               TensorSpan expected) {
  std::vector<Tensor> tensors = tensors_of(given);
  if (!std::ranges::equal(tensors, expected, {}, type_of, type_of)) {
    fail(transform, ": the ", role, " is (", join(types_of(tensors)), "), but must be (",
         join(types_of(expected)), ")");
  }
  for (Tensor& tensor : tensors) {
    if (!is_floating(tensor.dtype())) tensor = {};
  }
  return tensors;
}

/// A pullback is linear in its cotangent, and its own pullback is the Jacobian itself. So forward mode needs
/// no rules of its own; under jit, what was computed only for the stand-in cotangents is dead code.
class Pushforward {
 public:
  Pushforward(TreeRef x, TreeFunction run) {
    Tape inner;
    primals_ = watch_argument("jvp", inner, x);
    outputs_ = tensors_of(run(primals_));
    std::vector<Tensor> stand_ins;
    stand_ins.reserve(outputs_.size());
    for (const Tensor& output : outputs_) stand_ins.push_back(outer_.watch(zeros_like(output)));
    pulled_back_ = or_zeros(inner.backward(outputs_, stand_ins), primals_);
    outer_.keep();
  }

  std::vector<Tensor> operator()(TreeRef tangent) {
    return or_zeros(outer_.backward(pulled_back_, directions("jvp", "tangent", tangent, primals_)), outputs_);
  }

 private:
  Tape outer_;
  std::vector<Tensor> primals_;
  std::vector<Tensor> outputs_;
  std::vector<Tensor> pulled_back_;
};

/// One tensor like `x` for each of its elements, with a 1 there and 0 elsewhere.
Tensor basis_for(const Tensor& x) {
  const DeviceScope scope(x.device());
  return reshape(eye(x.size(), x.dtype()), Shape{x.size()}.followed_by(x.shape()));
}

}  // namespace

std::function<std::vector<Tensor>(TreeRef)> make_pullback(TreeRef x, TreeFunction run) {
  const auto tape = std::make_shared<Tape>();
  const std::vector<Tensor> watched = watch_argument("vjp", *tape, x);
  const std::vector<Tensor> outputs = tensors_of(run(watched));
  tape->keep();
  return [=](TreeRef cotangent) {
    return or_zeros(tape->backward(outputs, directions("vjp", "cotangent", cotangent, outputs)), watched);
  };
}

std::function<State(TreeRef)> make_pullback(TreeRef model, const Filter& filter, FunctionRef<TreeRef()> run) {
  const auto tape = std::make_shared<Tape>();
  std::vector<Tensor> outputs;
  const WatchedModel watched("vjp", *tape, model, filter, [&] { outputs = tensors_of(run()); });
  tape->keep();
  return [=](TreeRef cotangent) {
    return watched.by_path(tape->backward(outputs, directions("vjp", "cotangent", cotangent, outputs)));
  };
}

std::vector<Tensor> push_forward(TreeRef x, TreeRef tangent, TreeFunction run) {
  return Pushforward(x, run)(tangent);
}

}  // namespace detail

TensorFunction jacrev(TensorFunction f) {
  return [function = std::move(f)](const Tensor& x) {
    const auto [y, pullback] = vjp(function, x);
    return reshape(vmap(pullback)(detail::basis_for(y)), y.shape().followed_by(x.shape()));
  };
}

TensorFunction jacfwd(TensorFunction f) {
  return [function = std::move(f)](const Tensor& x) {
    Tensor y;
    detail::Pushforward push(detail::tree_ref(x), [&](std::span<const Tensor> watched) {
      y = function(watched[0]);
      return detail::tree_ref(y);
    });
    const auto column = [&](const Tensor& tangent) { return push(detail::tree_ref(tangent)).front(); };
    return reshape(vmap(column, {.out_axis = -1})(detail::basis_for(x)), y.shape().followed_by(x.shape()));
  };
}

TensorFunction hessian(TensorFunction f) { return jacrev(jacrev(std::move(f))); }

}  // namespace weft
