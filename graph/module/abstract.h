#pragma once

#include <weft/core/function_ref.h>
#include <weft/graph/module/reflect.h>

#include <concepts>
#include <optional>
#include <type_traits>

namespace weft {
namespace detail {
/// Traces `make`, and gives the leaves of the tree that it made deferred values.
void build_abstract(FunctionRef<TreeRef()> make);
}  // namespace detail

/// The model that `make` returns, with its shapes and dtypes but no elements: no initializer runs, no weight
/// is allocated, and no `Rngs` that `make` captures advances.
///
///     Gpt model = abstract([&] { return Gpt(config, rngs); });
///     load(model, io::load_safetensors("gpt.safetensors"));
///
/// It can be summarised, cloned, edited and traced at once; computing with it throws until it is loaded.
/// `load` gives the leaves that the state lacks, such as random streams and caches, the values that `make`
/// would have.
template <std::invocable Make>
auto abstract(Make make) {
  std::optional<std::invoke_result_t<Make&>> model;
  detail::build_abstract([&] { return detail::tree_ref(model.emplace(make())); });
  return std::move(model).value();
}

}  // namespace weft
