#pragma once

#include <weft/core/function_ref.h>
#include <weft/graph/module/filter.h>
#include <weft/graph/module/reflect.h>
#include <weft/graph/module/state.h>
#include <weft/graph/transforms/kept.h>

#include <concepts>
#include <optional>
#include <utility>
#include <vector>

// Reverse-mode gradients. They work outside `jit`, inside it, and inside each other.
//
// The function returns its loss, a float tensor of rank 0, or a tuple or struct whose first tensor is the
// loss. The rest is auxiliary: it is handed back and not differentiated.
namespace weft {

/// What the function returned, and the gradient of its loss. For a model, that is a `State` by path.
template <class Value, class Grads>
struct ValueAndGrad {
  Value value;
  Grads grads;
};

namespace detail {

/// `run` calls the user's function and returns a view of what it returned.
State model_gradients(TreeRef model, const Filter& filter, FunctionRef<TreeRef()> run);
/// One gradient for each of `tensors_of(argument)`; `run` is given the tensors to use in their place.
std::vector<Tensor> argument_gradients(TreeRef argument, FunctionRef<TreeRef(std::span<const Tensor>)> run);

}  // namespace detail

/// Calls `loss_function()`, and differentiates it with respect to the `Param`s of `model` that `filter`
/// chooses. The others are frozen and cost no gradient work. A chosen parameter that the loss does not use
/// gets zeros.
template <class Model, std::invocable F>
auto value_and_grad(const Model& model, const Filter& filter, F&& loss_function) {
  using Value = std::remove_cvref_t<std::invoke_result_t<F>>;
  std::optional<Value> value;
  State grads = detail::model_gradients(detail::tree_ref(model), filter,
                                        [&] { return detail::tree_ref(value.emplace(loss_function())); });
  return ValueAndGrad<Value, State>{std::move(value).value(), std::move(grads)};
}

/// The same for all its `Param`s.
template <class Model, std::invocable F>
auto value_and_grad(const Model& model, F&& loss_function) {
  return value_and_grad(model, everything, loss_function);
}

/// `value_and_grad` without the value.
template <class Model, std::invocable F>
State grad(const Model& model, const Filter& filter, F&& loss_function) {
  return value_and_grad(model, filter, loss_function).grads;
}

template <class Model, std::invocable F>
State grad(const Model& model, F&& loss_function) {
  return value_and_grad(model, loss_function).grads;
}

/// The function that gives `f(x, more...)` and its gradient with respect to `x`: a float tensor, or any tree
/// of them, such as a struct or a `State`. The gradient has the type of `x`.
/// `f` is copied, or borrowed if it cannot be, as a module cannot.
template <class F>
auto value_and_grad(F&& f) {
  return [f = detail::Kept<F>(std::forward<F>(f))](const auto& x, auto&&... more) {
    using Grads = detail::Owned<decltype(x)>;
    using Value = std::remove_cvref_t<std::invoke_result_t<const detail::Kept<F>&, Grads, decltype(more)...>>;
    std::optional<Value> value;
    const auto grads = detail::argument_gradients(detail::tree_ref(x), [&](std::span<const Tensor> watched) {
      return detail::tree_ref(
          value.emplace(f(detail::with_tensors(x, watched), std::forward<decltype(more)>(more)...)));
    });
    return ValueAndGrad<Value, Grads>{std::move(value).value(), detail::with_tensors(x, grads)};
  };
}

/// `value_and_grad(f)` without the value.
template <class F>
auto grad(F&& f) {
  return [both = value_and_grad(std::forward<F>(f))](auto&&... args) {
    return both(std::forward<decltype(args)>(args)...).grads;
  };
}

}  // namespace weft
