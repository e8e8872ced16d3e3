#pragma once

#include <concepts>
#include <functional>
#include <type_traits>

namespace weft::detail {

/// An argument `F&&` of which a transform can have no copy, such as a module that is an lvalue.
template <class F>
concept Borrowed = !std::constructible_from<std::decay_t<F>, F>;

/// What a transform keeps of an argument `F&&`.
template <class F>
using Kept = std::conditional_t<Borrowed<F>, std::reference_wrapper<const std::remove_reference_t<F>>,
                                std::decay_t<F>>;

}  // namespace weft::detail
