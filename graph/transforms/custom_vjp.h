#pragma once

#include <weft/graph/transforms/body.h>

namespace weft {
namespace detail {

/// `backward` takes the tensors of the arguments, of the result and of its cotangent, and gives a tree of
/// cotangents.
using CustomBackward = FunctionRef<TracedResult(std::span<const Tensor> arguments, const Outcome& result,
                                                const Outcome& cotangent)>;

Outcome run_custom_vjp(TreeRef arguments, Body forward, CustomBackward backward);

}  // namespace detail

/// `forward`, with a gradient rule of your own for its arguments, which are trees of tensors.
///
/// `backward(args..., result, cotangent)` returns the cotangent of the argument, or a tuple of them if there
/// are several; an undefined tensor stands for zeros. This rounds, but passes gradients straight through:
///
///     const auto quantize = custom_vjp([](const Tensor& x) { return round(x); },
///                                      [](const Tensor& x, const Tensor& y, const Tensor& g) { return g; });
///
/// Parameters that `forward` captures get their ordinary gradients. Both functions are traced, even outside
/// jit.
template <class Forward, class Backward>
auto custom_vjp(Forward forward, Backward backward) {
  return [forward = std::move(forward), backward = std::move(backward)](const auto&... args) {
    using Result = detail::ResultOf<Forward, detail::Owned<decltype(args)>&...>;
    const auto arguments = std::tie(args...);
    const auto pull_back = [&](std::span<const Tensor> tensors, detail::Outcome result,
                               detail::Outcome cotangent) {
      const auto call = [&](const auto&... given) {
        return backward(given..., std::move(result).build<Result>(), std::move(cotangent).build<Result>());
      };
      return detail::keep_result(std::apply(call, detail::with_tensors(arguments, tensors))).whole;
    };
    return detail::run_custom_vjp(detail::tree_ref(arguments), detail::body_of(forward, args...), pull_back)
        .template build<Result>();
  };
}

}  // namespace weft
