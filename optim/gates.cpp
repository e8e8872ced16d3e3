#include <weft/core/checks.h>
#include <weft/core/ops.h>
#include <weft/core/ops/fail_if.h>
#include <weft/graph/transforms/control_flow.h>
#include <weft/optim/rules.h>

#include <algorithm>
#include <limits>

// The rules that decide whether an update takes place.
namespace weft::optim {
namespace {

/// One number for each gradient: 0 if it is finite, and otherwise NaN. Unlike a norm it cannot overflow.
class Probes {
 public:
  explicit Probes(const State& grads) {
    std::vector<Tensor> each;
    for (const auto& [path, grad] : grads) {
      paths_.push_back(path);
      each.push_back(cast(sum(grad - grad), DType::f32));
    }
    // Added one to another, they would fuse into a kernel that depends on how many they are.
    values_ = stack(each);
  }

  Tensor all_finite() const { return sum(values_) == 0; }

  /// Throws for the first gradient that is not finite, if `is_fatal`. Behind the branch, a good step makes a
  /// device report one value rather than one per parameter.
  void report_if(const Tensor& is_fatal, std::string_view who, std::string_view advice) const {
    cond(is_fatal, [&] {
      for (int64_t i = 0; const std::string& path : paths_) {
        fail_if(values_[i++] != 0,
                detail::concat(who, ": the gradient for \"", path, "\" holds a NaN or an infinity", advice));
      }
    });
  }

 private:
  std::vector<std::string> paths_;
  Tensor values_;
};

struct CheckFinite {
  static State update(const State& grads, const TreeStep& /*step*/) {
    const Probes probes(grads);
    probes.report_if(~probes.all_finite(), "Optimizer",
                     ", so nothing was updated; lower the learning rate, or chain optim::skip_if_nonfinite() "
                     "first to pass over such steps");
    return grads;
  }
};

struct SkipIfNonfinite {
  int64_t max_consecutive;

  struct Slots {
    Tensor skipped;
    Tensor consecutive;
  };
  static Slots init(const State& /*params*/) { return {zeros({}, DType::i32), zeros({}, DType::i32)}; }

  Gated update(const State& grads, Slots& slots, const TreeStep& /*step*/) const {
    const Probes probes(grads);
    const Tensor is_finite = probes.all_finite();
    slots.skipped = where(is_finite, slots.skipped, slots.skipped + 1);
    slots.consecutive = where(is_finite, 0, slots.consecutive + 1);
    probes.report_if(
        slots.consecutive > max_consecutive, "skip_if_nonfinite",
        ", and max_consecutive steps in a row have been skipped already; lower the learning rate");
    return {grads, is_finite};
  }
};

struct Accumulate {
  int64_t batches;

  /// Of the calls since the last update. With no batches, the others are left over and count for nothing.
  /// `describe_spread` relies on their order.
  struct Slots {
    Tensor batches;
    Tensor examples;
    State mean;
  };
  static Slots init(const State& params) {
    Slots slots{zeros({}, DType::i32), zeros({})};
    for (const auto& [path, param] : params) slots.mean.set(path, zeros_like(param));
    return slots;
  }

  Gated update(const State& grads, Slots& slots, const TreeStep& step) const {
    const Tensor earlier = where(slots.batches > 0, slots.examples, 0);
    slots.examples = earlier + maximum(step.examples, 0);
    // What has no examples is left out rather than multiplied by 0: its mean is likely to be NaN.
    const Tensor has_earlier = earlier > 0;
    const Tensor has_new = step.examples > 0;
    const Tensor earlier_share = earlier / slots.examples;
    const Tensor new_share = step.examples / slots.examples;
    for (const auto& [path, grad] : grads) {
      slots.mean.set(path, where(has_earlier, earlier_share * slots.mean.at(path), 0) +
                               where(has_new, new_share * grad, 0));
    }
    const Tensor is_complete = slots.batches + 1 >= batches;
    slots.batches = where(is_complete, 0, slots.batches + 1);
    return {slots.mean, is_complete, slots.examples};
  }
};

/// Counters are i32, and none gets further than this.
int64_t countable(int64_t count) { return std::min<int64_t>(count, std::numeric_limits<int32_t>::max()); }

}  // namespace

Transformation check_finite() { return whole_tree(CheckFinite{}); }

Transformation skip_if_nonfinite(const SkipOptions& options) {
  detail::require_size("skip_if_nonfinite", "max_consecutive", options.max_consecutive);
  return whole_tree(SkipIfNonfinite{countable(options.max_consecutive)});
}

Transformation accumulate(int64_t batches) {
  const Accumulate rule{countable(detail::require_size("accumulate", "batches", batches))};
  detail::Link link = detail::links_of(whole_tree(rule)).front();
  link.accumulates = true;
  return detail::chain_of({link});
}

}  // namespace weft::optim
