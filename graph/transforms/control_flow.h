#pragma once

#include <weft/graph/transforms/body.h>

#include <optional>
#include <utility>
#include <vector>

// Branches and loops that depend on tensors, or that should be compiled once instead of unrolled.
//
// The functions that they are given are traced once, outside jit too: use `debug_print` to look inside. Those
// may capture anything, and may assign to variables, which then change once per turn or only in the branch
// taken.
namespace weft {

struct ScanOptions {
  /// Goes from the last entry to the first. What is stacked keeps the order of the entries.
  bool reverse = false;
  /// The number of turns, for a scan over a tree with no tensors, such as `std::tuple()`.
  std::optional<int64_t> length;
};

struct WhileOptions {
  /// Stops after this many turns, whatever the condition says. A loop can be differentiated only if it has
  /// such a bound; it then keeps its carry for each of that many turns.
  std::optional<int64_t> max_steps;
};

namespace detail {

Outcome run_cond(const Tensor& predicate, Body if_true, Body if_false);
Outcome run_while(TreeRef init, Body condition, Body body, const WhileOptions& options);
Outcome run_scan(TreeRef init, TreeRef sequences, Body body, const ScanOptions& options);
/// `body` is traced on the first of `elements`.
Outcome run_scan_over(TreeRef init, std::span<const TreeRef> elements, Body body, const ScanOptions& options);

template <class T>
inline constexpr bool kIsVector = false;
template <class T>
inline constexpr bool kIsVector<std::vector<T>> = true;

/// What a scan gives: the carry alone if that is all that its body returns, and otherwise a pair.
template <class Carry, class Returned>
struct ScanResult {
  static_assert(TupleLike<Returned>, "Weft: scan's body must return the carry, or std::pair(carry, output).");
  using type = std::pair<Carry, std::remove_cvref_t<std::tuple_element_t<1, Returned>>>;

  static BodyResult keep(Returned returned) {
    const auto kept =
        std::make_shared<const type>(std::get<0>(std::move(returned)), std::move(std::get<1>(returned)));
    return {{kept, tree_ref(*kept)}, tree_ref(kept->first)};
  }
};

template <class Carry>
struct ScanResult<Carry, Carry> {
  using type = Carry;
  static BodyResult keep(Carry carry) { return keep_result(std::move(carry)); }
};

}  // namespace detail

/// `if_true()` or `if_false()`, of which only one runs. They return the same tree, with equal shapes and
/// dtypes, or nothing. `predicate` is a bool of shape []; if it differs between the lanes of a vmap, both
/// branches run.
template <std::invocable IfTrue, std::invocable IfFalse>
auto cond(const Tensor& predicate, const IfTrue& if_true, const IfFalse& if_false) {
  using Result = detail::ResultOf<IfTrue>;
  static_assert(std::same_as<Result, detail::ResultOf<IfFalse>>,
                "Weft: both branches of cond must return one type.");
  return detail::run_cond(predicate, detail::body_of(if_true), detail::body_of(if_false))
      .template build<Result>();
}

/// A branch that only assigns to variables.
template <std::invocable IfTrue>
void cond(const Tensor& predicate, const IfTrue& if_true) {
  cond(predicate, if_true, [] {});
}

/// `carry = body(carry)` for as long as `condition(carry)`, a bool of shape [], holds.
/// The carry is any tree of tensors, and keeps its shapes and dtypes.
template <class Condition, class F, class Carry>
Carry while_loop(const Condition& condition, const F& body, const Carry& init,
                 const WhileOptions& options = {}) {
  static_assert(std::same_as<detail::ResultOf<Condition, Carry&>, Tensor>,
                "Weft: a loop's condition returns a Tensor.");
  const auto next = [&](Carry& carry) -> Carry { return body(carry); };
  return detail::run_while(detail::tree_ref(init), detail::body_of(condition, init),
                           detail::body_of(next, init), options)
      .template build<Carry>();
}

/// Calls `body(carry, x)` for each `x` of `xs`, handing the carry on, and gives the last carry. If the body
/// returns `std::pair(carry, y)`, it gives the last carry and every `y` stacked along a new first axis.
///
/// A `std::vector` is scanned element by element: `scan([](const Tensor& x, const Block& block) { return
/// block(x); }, x, model.blocks)`. The elements must be alike in all but their values; they stay where they
/// are, with their own paths. Any other tree of tensors is scanned along its first axis.
template <class F, class Carry, class Xs>
auto scan(const F& body, const Carry& init, const Xs& xs, const ScanOptions& options = {}) {
  const auto first_entry = [&]() -> const auto& {
    if constexpr (detail::kIsVector<Xs>) {
      return xs.front();
    } else {
      return xs;
    }
  };
  using Scan =
      detail::ScanResult<Carry, detail::ResultOf<F, Carry&, detail::Owned<decltype(first_entry())>&>>;
  const auto trace = [&](detail::BodyStager& stager) {
    detail::trace_body(
        stager, [&](Carry& carry, auto& x) { return Scan::keep(body(carry, x)); }, init, first_entry());
  };

  if constexpr (detail::kIsVector<Xs>) {
    if constexpr (std::same_as<typename Scan::type, Carry>) {
      if (xs.empty()) return init;
    }
    std::vector<detail::TreeRef> elements;
    elements.reserve(xs.size());
    for (const auto& element : xs) elements.push_back(detail::tree_ref(element));
    return detail::run_scan_over(detail::tree_ref(init), elements, trace, options)
        .template build<typename Scan::type>();
  } else {
    return detail::run_scan(detail::tree_ref(init), detail::tree_ref(xs), trace, options)
        .template build<typename Scan::type>();
  }
}

}  // namespace weft
