#pragma once

#include <weft/graph/transforms/body.h>

namespace weft {
namespace detail {
Outcome run_remat(Body body);
}

/// `f`, whose intermediate results are computed again for its gradient instead of being kept: less memory for
/// about a third more arithmetic. Random draws repeat exactly, and variables are assigned once.
///
///     for (const Block& block : blocks) x = remat(block)(x);
///
/// An lvalue, such as a module, is borrowed. Like a loop's body, `f` is traced even outside jit.
template <class F>
auto remat(F&& f) {
  return [held = std::tuple<F>(std::forward<F>(f))](auto&&... args) {
    const auto call = [&] { return std::get<0>(held)(args...); };
    return detail::run_remat(detail::body_of(call)).template build<detail::ResultOf<decltype(call)>>();
  };
}

}  // namespace weft
