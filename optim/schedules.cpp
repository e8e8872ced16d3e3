#include <weft/core/checks.h>
#include <weft/core/ops.h>
#include <weft/optim/schedules.h>

#include <algorithm>
#include <cmath>
#include <numbers>

namespace weft::optim {
namespace {

void require_steps(std::string_view op, std::string_view field, int64_t steps) {
  if (steps < 0) fail(op, ": ", field, " is ", steps, ", but must be 0 or more");
}

void require_ramp(std::string_view op, const RampOptions& ramp) {
  detail::require_nonnegative(op, "start", ramp.start);
  detail::require_nonnegative(op, "end", ramp.end);
  require_steps(op, "steps", ramp.steps);
}

/// From 0 at count 0 to 1 at `steps`. A ramp of no steps is over at once.
Tensor progress(const Tensor& count, int64_t steps) {
  const Tensor done = cast(count, DType::f32);
  return where(done < steps, done / std::max<int64_t>(steps, 1), 1);
}

/// Weighted so that both ends come out exactly.
Tensor blend(const RampOptions& ramp, const Tensor& share_of_end) {
  return (1 - share_of_end) * ramp.start + share_of_end * ramp.end;
}

}  // namespace

Schedule constant_schedule(double value) {
  detail::require_nonnegative("constant_schedule", "value", value);
  return [value](const Tensor& count) { return full_like(count, value, DType::f32); };
}

Schedule linear_schedule(const RampOptions& options) {
  require_ramp("linear_schedule", options);
  return [options](const Tensor& count) { return blend(options, progress(count, options.steps)); };
}

Schedule cosine_schedule(const RampOptions& options) {
  require_ramp("cosine_schedule", options);
  return [options](const Tensor& count) {
    return blend(options, 0.5 - 0.5 * cos(std::numbers::pi * progress(count, options.steps)));
  };
}

Schedule exponential_schedule(const ExponentialOptions& options) {
  constexpr std::string_view kOp = "exponential_schedule";
  require_ramp(kOp, {options.start, options.end});
  detail::require_size(kOp, "steps", options.steps);
  detail::require_positive(kOp, "factor", options.factor);
  detail::require_fraction(kOp, "factor", options.factor);
  return [options](const Tensor& count) {
    const Tensor periods = options.staircase ? cast(floor_divide(count, options.steps), DType::f32)
                                             : cast(count, DType::f32) / options.steps;
    return maximum(options.start * exp(periods * std::log(options.factor)), options.end);
  };
}

Schedule join_schedules(std::vector<Schedule> schedules, std::vector<int64_t> boundaries) {
  if (schedules.size() != boundaries.size() + 1) {
    fail("join_schedules: got ", schedules.size(), " schedules and ", boundaries.size(),
         " boundaries, but needs one boundary between each schedule and the next");
  }
  if (!std::ranges::is_sorted(boundaries) || (!boundaries.empty() && boundaries.front() < 0)) {
    fail("join_schedules: the boundaries are ", detail::join(boundaries), ", but must rise from 0 or more");
  }
  if (!std::ranges::all_of(schedules, [](const Schedule& schedule) { return schedule != nullptr; }))
    fail("join_schedules: a schedule is empty; pass functions from the step count to a value");
  return [parts = std::move(schedules), starts = std::move(boundaries)](const Tensor& count) {
    Tensor value = parts.front()(count);
    for (size_t i = 0; i < starts.size(); ++i)
      value = where(count < starts[i], value, parts[i + 1](maximum(count - starts[i], 0)));
    return value;
  };
}

Schedule warmup_schedule(int64_t steps, Schedule then) {
  require_steps("warmup_schedule", "steps", steps);
  if (!then) fail("warmup_schedule: the schedule that follows is empty; pass a schedule or a number");
  return [steps, rest = std::move(then)](const Tensor& count) {
    return progress(count, steps) * rest(maximum(count - steps, 0));
  };
}

Schedule warmup_schedule(int64_t steps, double then) {
  detail::require_nonnegative("warmup_schedule", "then", then);
  return warmup_schedule(steps, constant_schedule(then));
}

Schedule warmup_cosine_schedule(const WarmupCosineOptions& options) {
  detail::require_nonnegative("warmup_cosine_schedule", "peak", options.peak);
  detail::require_nonnegative("warmup_cosine_schedule", "end", options.end);
  require_steps("warmup_cosine_schedule", "warmup_steps", options.warmup_steps);
  if (options.total_steps < options.warmup_steps) {
    fail("warmup_cosine_schedule: total_steps is ", options.total_steps,
         ", but includes the warm-up, so it must be ", options.warmup_steps, " or more");
  }
  return warmup_schedule(options.warmup_steps, cosine_schedule({options.peak, options.end,
                                                                options.total_steps - options.warmup_steps}));
}

}  // namespace weft::optim
