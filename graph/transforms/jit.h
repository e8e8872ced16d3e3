#pragma once

#include <weft/core/function_ref.h>
#include <weft/graph/compiler/stage_seconds.h>
#include <weft/graph/module/reflect.h>
#include <weft/graph/transforms/kept.h>
#include <weft/graph/transforms/stages.h>

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <source_location>
#include <span>
#include <string>
#include <tuple>
#include <typeinfo>
#include <utility>

namespace weft {

/// What happens when a call fits none of a function's earlier traces.
enum class OnRetrace : uint8_t {
  /// It is traced again.
  allow,
  /// The same, but if that keeps happening and takes a real share of the time, one warning goes to stderr.
  warn,
  /// It throws an `Error` that gives the reason.
  fail,
};

struct JitOptions {
  /// How many traces are kept, and how many executables. The least recently used go first.
  int64_t cache_size = 64;
  /// False gives every op a kernel and memory of its own: slow, for tracking down a suspected compiler fault.
  bool optimize = true;
  OnRetrace on_retrace = OnRetrace::warn;
  /// Traces on every call, and throws if something that the function captures has changed since the trace
  /// that would be replayed. Slow: for tests and debugging.
  bool check_captures = false;
  /// Checks what every op gives, and throws a `ValueError` that names the first to make a NaN. Slow, as
  /// nothing fuses.
  bool check_nans = false;
  /// A call whose `peak_bytes` would exceed this many bytes, or the device's memory, throws before it runs,
  /// and names its largest buffers.
  std::optional<int64_t> memory_limit{};
};

/// What a compiled function's `stats()` gives.
struct JitStats {
  /// How often the function's body has run.
  int64_t traces = 0;
  /// How many of those gave a graph that was new.
  int64_t compiles = 0;
  /// Why it was last traced, such as "argument 2: axis 1 changed from 17 to 19". Arguments count from 0.
  std::string last_reason;
  /// The time from the start of each trace until its kernels were ready, added up.
  double compile_seconds = 0;
  /// The same time by stage, less a little bookkeeping.
  StageSeconds stage_seconds;
  /// For the latest call, as `Compiled` gives them.
  int64_t kernels = 0;
  int64_t arena_bytes = 0;
  int64_t peak_bytes = 0;
};

namespace detail {

/// What a function returned when it was traced, kept as the pattern for later results.
struct TracedResult {
  std::shared_ptr<const void> owner;
  TreeRef tree{};
};

/// Makes the stand-ins that a function is traced with, and then watches it run.
class Stager : public Rebuilder {
 public:
  /// `stand_ins` has one entry per argument; its object is null if the function may consume it.
  virtual void run(std::span<const TreeRef> stand_ins, FunctionRef<TracedResult()> function) = 0;
};

/// One call of a compiled function, with its C++ types erased.
struct JitCall {
  const std::type_info& types;
  std::span<const TreeRef> arguments;
  FunctionRef<void(Stager&)> trace;
};

/// Everything about a compiled function that does not depend on its C++ types.
class JitCache {
 public:
  JitCache(const JitOptions& options, const std::source_location& origin);
  JitCache(const JitCache&) = delete;
  JitCache& operator=(const JitCache&) = delete;
  ~JitCache();

  /// Replays the call, tracing it first if need be. `deliver` rebuilds what the trace returned around the
  /// results.
  void run(const JitCall& call, FunctionRef<void(const void* traced_result, Rebuilder&)> deliver);
  Traced trace(const JitCall& call) const;
  JitStats stats() const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

bool inside_transform();

/// Whether the caller still has the argument afterwards: it is an lvalue or a `std::tie`.
template <class Arg>
inline constexpr bool kIsBorrowed =
    std::is_lvalue_reference_v<Arg> || !std::same_as<std::remove_cv_t<Arg>, Owned<Arg>>;

/// Hands over `stand_in` as the caller handed over `Arg`.
template <class Arg, class StandIn>
decltype(auto) lend(StandIn& stand_in) {
  if constexpr (std::same_as<std::remove_cvref_t<Arg>, StandIn>) {
    return static_cast<Arg&&>(stand_in);
  } else {
    using Tied = std::remove_cvref_t<Arg>;
    return std::apply([](auto&... element) { return Tied(element...); }, stand_in);
  }
}

/// Stands for the result of a function that returns nothing.
struct Nothing {};

}  // namespace detail

/// What `jit` returns. Copies share one cache, and threads may call it at once.
template <class F>
class Jitted {
 public:
  Jitted(F f, const JitOptions& options, const std::source_location& origin)
      : f_(std::move(f)), cache_(std::make_shared<detail::JitCache>(options, origin)) {}

  /// What `f(args...)` gives, from a replay if an earlier trace fits these arguments.
  template <class... Args>
  auto operator()(Args&&... args) const -> std::remove_cvref_t<std::invoke_result_t<const F&, Args...>> {
    // Inside another transform the body simply becomes part of that one's graph.
    if (detail::inside_transform()) return f_(std::forward<Args>(args)...);

    using Stored = Result<Args...>;
    std::optional<Stored> result;
    const auto deliver = [&](const void* traced, detail::Rebuilder& rebuilder) {
      result.emplace(detail::rebuild(*static_cast<const Stored*>(traced), rebuilder));
    };
    erase_types<Args...>([&](const detail::JitCall& call) { cache_->run(call, deliver); }, args...);
    if constexpr (!std::same_as<Stored, detail::Nothing>) return std::move(result).value();
  }

  /// The graph that a call with these arguments would run.
  template <class... Args>
  Traced trace(Args&&... args) const {
    return erase_types<Args...>([&](const detail::JitCall& call) { return cache_->trace(call); }, args...);
  }

  /// Its traces, compiles and memory so far.
  JitStats stats() const { return cache_->stats(); }

 private:
  template <class... Args>
  using Result = std::conditional_t<std::is_void_v<std::invoke_result_t<const F&, Args...>>, detail::Nothing,
                                    std::remove_cvref_t<std::invoke_result_t<const F&, Args...>>>;

  template <class... Args, class Use>
  auto erase_types(const Use& use, const std::remove_reference_t<Args>&... args) const {
    using Trees = std::array<detail::TreeRef, sizeof...(Args)>;
    const auto trace = [&](detail::Stager& stager) {
      std::tuple<detail::Owned<Args>...> stand_ins{detail::rebuild(args, stager)...};
      const auto run = [&](auto&... stand_in) {
        const Trees kept{(detail::kIsBorrowed<Args> ? detail::tree_ref(stand_in) : detail::TreeRef{})...};
        stager.run(kept, [&] {
          const auto result = std::make_shared<Result<Args...>>(invoke(detail::lend<Args>(stand_in)...));
          return detail::TracedResult{result, detail::tree_ref(*result)};
        });
      };
      std::apply(run, stand_ins);
    };
    const Trees arguments{detail::tree_ref(args)...};
    return use({typeid(void(Args && ...)), arguments, trace});
  }

  template <class... Args>
  auto invoke(Args&&... args) const {
    if constexpr (std::is_void_v<std::invoke_result_t<const F&, Args...>>) {
      f_(std::forward<Args>(args)...);
      return detail::Nothing{};
    } else {
      return f_(std::forward<Args>(args)...);
    }
  }

  F f_;
  std::shared_ptr<detail::JitCache> cache_;
};

/// Compiles `f` when it is first called with each kind of arguments, and replays it from then on.
///
/// Arguments and results are any trees: tensors, modules, optimizers, numbers, and containers of them.
/// Arguments never go stale: when a shape, dtype, tie or plain field changes, `f` is traced again.
/// Captured variables and train/eval modes stay live too. Everything else that `f` captures, tensors
/// included, is frozen at the trace, so pass what changes as an argument.
///
/// `f` may assign to variables, which are updated in place, and set modes. It may not change its arguments in
/// any other way. Diagnostics name the function by `origin`.
///
/// `f` is copied. A module cannot be, so `jit(model)` borrows it, and treats it as a capture.
template <class F>
Jitted<detail::Kept<F>> jit(F&& f, const JitOptions& options = {},
                            const std::source_location& origin = std::source_location::current()) {
  return {std::forward<F>(f), options, origin};
}

}  // namespace weft
