#pragma once

#include <weft/graph/transforms/grad.h>

#include <functional>

// Derivatives of functions that give more than one number. Below, `x` and what `f` returns are any trees of
// tensors; pass several arguments as a tuple. Those of `x` are floats.
namespace weft {

/// What `vjp` gives.
template <class Value, class Pullback>
struct ValueAndPullback {
  Value value;
  Pullback pullback;
};

/// What `jvp` gives.
template <class Value>
struct ValueAndTangent {
  Value value;
  Value tangent;
};

namespace detail {

/// Calls the user's function with these tensors in place of its argument's, and returns a view of its result.
using TreeFunction = FunctionRef<TreeRef(std::span<const Tensor>)>;

std::function<std::vector<Tensor>(TreeRef cotangent)> make_pullback(TreeRef x, TreeFunction run);
std::function<State(TreeRef cotangent)> make_pullback(TreeRef model, const Filter& filter,
                                                      FunctionRef<TreeRef()> run);
std::vector<Tensor> push_forward(TreeRef x, TreeRef tangent, TreeFunction run);

}  // namespace detail

/// `f(x)`, and a function from a cotangent shaped like it to the cotangent of `x`: a vector-Jacobian product.
/// The pullback may be called many times; one that was made inside a transform must be called inside it.
template <class F, class X>
  requires std::invocable<const F&, detail::Owned<X>>
auto vjp(const F& f, const X& x) {
  using Value = std::remove_cvref_t<std::invoke_result_t<const F&, detail::Owned<X>>>;
  std::optional<Value> value;
  auto flat = detail::make_pullback(detail::tree_ref(x), [&](std::span<const Tensor> watched) {
    return detail::tree_ref(value.emplace(f(detail::with_tensors(x, watched))));
  });
  auto pullback = [flat = std::move(flat), pattern = detail::Owned<X>(x)](const Value& cotangent) {
    return detail::with_tensors(pattern, flat(detail::tree_ref(cotangent)));
  };
  return ValueAndPullback<Value, decltype(pullback)>{std::move(value).value(), std::move(pullback)};
}

/// `f()`, and a pullback to the `Param`s of `model` that `filter` chooses, as a `State`.
template <class Model, std::invocable F>
auto vjp(const Model& model, const Filter& filter, const F& f) {
  using Value = std::remove_cvref_t<std::invoke_result_t<const F&>>;
  std::optional<Value> value;
  auto flat = detail::make_pullback(detail::tree_ref(model), filter,
                                    [&] { return detail::tree_ref(value.emplace(f())); });
  auto pullback = [flat = std::move(flat)](const Value& cotangent) {
    return flat(detail::tree_ref(cotangent));
  };
  return ValueAndPullback<Value, decltype(pullback)>{std::move(value).value(), std::move(pullback)};
}

/// The same for all its `Param`s.
template <class Model, std::invocable F>
auto vjp(const Model& model, const F& f) {
  return vjp(model, everything, f);
}

/// `f(x)`, and its rate of change as `x` moves along `tangent`: a Jacobian-vector product.
template <class F, class X>
auto jvp(const F& f, const X& x, const X& tangent) {
  using Value = std::remove_cvref_t<std::invoke_result_t<const F&, detail::Owned<X>>>;
  std::optional<Value> value;
  const auto tangents = detail::push_forward(
      detail::tree_ref(x), detail::tree_ref(tangent), [&](std::span<const Tensor> watched) {
        return detail::tree_ref(value.emplace(f(detail::with_tensors(x, watched))));
      });
  Value rate = detail::with_tensors(value.value(), tangents);
  return ValueAndTangent<Value>{std::move(value).value(), std::move(rate)};
}

/// What the Jacobians take and give.
using TensorFunction = std::function<Tensor(const Tensor&)>;

/// The Jacobian of `f`, with the axes of its result followed by those of its argument. `f` runs once.
/// `jacrev` costs a batched pass per element of the result, and `jacfwd` one per element of the argument.
TensorFunction jacrev(TensorFunction f);
TensorFunction jacfwd(TensorFunction f);
/// The Jacobian of the Jacobian.
TensorFunction hessian(TensorFunction f);

/// The same for a module, which is borrowed.
template <class Module>
  requires detail::Borrowed<Module&>
TensorFunction jacrev(Module& module) {
  return jacrev(std::cref(module));
}
template <class Module>
  requires detail::Borrowed<Module&>
TensorFunction jacfwd(Module& module) {
  return jacfwd(std::cref(module));
}
template <class Module>
  requires detail::Borrowed<Module&>
TensorFunction hessian(Module& module) {
  return hessian(std::cref(module));
}

}  // namespace weft
