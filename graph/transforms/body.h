#pragma once

#include <weft/graph/transforms/jit.h>

#include <span>
#include <vector>

// How the templates of scan, cond, vmap and the rest hand a user's function to compiled code.
namespace weft::detail {

/// Rebuilds a result around new values for its tensors and variables.
class LeafReplacer final : public Rebuilder {
 public:
  explicit LeafReplacer(std::span<Tensor> leaves) : leaves_(leaves) {}
  Tensor tensor(const Tensor& original) override { return original.defined() ? next() : original; }

 private:
  Tie first_copy(const Variable& original) override;
  Tensor next() { return std::move(leaves_[taken_++]); }

  std::span<Tensor> leaves_;
  size_t taken_ = 0;
};

/// What a transform gives: the function's result as it was traced, and the leaves to put in it.
struct Outcome {
  TracedResult pattern;
  std::vector<Tensor> leaves;

  template <class Result>
  Result build() && {
    if constexpr (!std::is_void_v<Result>) {
      LeafReplacer replacer(leaves);
      return rebuild(*static_cast<const Result*>(pattern.tree.object), replacer);
    }
  }
};

struct BodyResult {
  TracedResult whole;
  TreeRef carry{};  // for a loop: the part that goes on to the next turn, which comes first
};

/// Makes the stand-ins that a body is traced with, and then watches it run.
class BodyStager : public Rebuilder {
 public:
  virtual void begin_argument(size_t position) = 0;
  virtual void run(std::span<const TreeRef> stand_ins, FunctionRef<BodyResult()> function) = 0;
};

using Body = FunctionRef<void(BodyStager&)>;

template <class F, class... Args>
using ResultOf = std::remove_cvref_t<std::invoke_result_t<const F&, Args...>>;

template <class Value>
BodyResult keep_result(Value value) {
  const auto kept = std::make_shared<const Value>(std::move(value));
  return {{kept, tree_ref(*kept)}, tree_ref(*kept)};
}

template <class F, class... Args>
BodyResult call_and_keep(const F& f, Args&... args) {
  if constexpr (std::is_void_v<ResultOf<F, Args&...>>) {
    f(args...);
    return keep_result(Nothing{});
  } else {
    return keep_result(f(args...));
  }
}

/// Calls `keep`, which gives a `BodyResult`, on stand-ins for `args`.
template <class Keep, class... Args>
void trace_body(BodyStager& stager, const Keep& keep, const Args&... args) {
  [[maybe_unused]] auto next = [&stager, position = size_t{0}](const auto& arg) mutable {
    stager.begin_argument(position++);
    return rebuild(arg, stager);
  };
  std::tuple<Owned<Args>...> stand_ins{next(args)...};
  const auto run = [&](auto&... stand_in) {
    const std::array<TreeRef, sizeof...(Args)> trees{tree_ref(stand_in)...};
    stager.run(trees, [&] { return keep(stand_in...); });
  };
  std::apply(run, stand_ins);
}

/// The `Body` that calls `f(args...)`. It borrows all of them.
template <class F, class... Args>
auto body_of(const F& f, const Args&... args) {
  return [&](BodyStager& stager) {
    trace_body(stager, [&](auto&... stand_ins) { return call_and_keep(f, stand_ins...); }, args...);
  };
}

}  // namespace weft::detail
