#pragma once

#include <weft/graph/transforms/body.h>

#include <optional>
#include <vector>

namespace weft {

struct VmapOptions {
  /// For each argument, the axis of its tensors that lanes run along, or `std::nullopt` for one that all
  /// lanes share. Empty means axis 0 of every argument.
  std::vector<std::optional<int>> in_axes;
  /// Where the lanes lie in each result.
  int out_axis = 0;
};

namespace detail {
Outcome run_vmap(std::span<const TreeRef> arguments, Body body, const VmapOptions& options);
}

/// `f` applied to every entry along an axis of its arguments, as one batched computation.
///
/// Arguments and results are any trees. A module whose variables are stacked is an ensemble, and a function
/// that makes a module from a key makes one: `vmap(make_model)(stack(random::split(key, 8)))`.
///
/// What `f` captures is shared by the lanes. A shared random stream gives each lane different numbers and
/// advances once; any other shared variable may only be assigned a value that is the same in all lanes. An
/// lvalue `f`, such as a module, is borrowed. Like a loop's body, it is traced even outside jit.
template <class F>
auto vmap(F&& f, VmapOptions options = {}) {
  return [held = std::tuple<F>(std::forward<F>(f)), options = std::move(options)](const auto&... args) {
    const auto& function = std::get<0>(held);
    using Result = detail::ResultOf<decltype(function), detail::Owned<decltype(args)>&...>;
    const std::array<detail::TreeRef, sizeof...(args)> trees{detail::tree_ref(args)...};
    return detail::run_vmap(trees, detail::body_of(function, args...), options).template build<Result>();
  };
}

}  // namespace weft
