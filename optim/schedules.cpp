#include <weft/core/checks.h>
#include <weft/core/ops.h>
#include <weft/optim/schedules.h>

#include <numbers>

namespace weft::optim {
namespace {

void require_steps(std::string_view op, std::string_view field, int64_t steps) {
  if (steps < 0) fail(op, ": ", field, " is ", steps, ", but must be 0 or more");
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

Schedule linear_schedule(const RampOptions& options) {
  require_steps("linear_schedule", "steps", options.steps);
  return [options](const Tensor& count) { return blend(options, progress(count, options.steps)); };
}

Schedule cosine_schedule(const RampOptions& options) {
  require_steps("cosine_schedule", "steps", options.steps);
  return [options](const Tensor& count) {
    return blend(options, 0.5 - 0.5 * cos(std::numbers::pi * progress(count, options.steps)));
  };
}

Schedule warmup(int64_t steps, Schedule then) {
  require_steps("warmup", "steps", steps);
  if (!then) fail("warmup: the schedule that follows is empty; pass a schedule or a number");
  return [steps, rest = std::move(then)](const Tensor& count) {
    return progress(count, steps) * rest(maximum(count - steps, 0));
  };
}

Schedule warmup(int64_t steps, double then) {
  return warmup(steps, [then](const Tensor& count) { return full_like(count, then, DType::f32); });
}

Schedule warmup_cosine(const WarmupCosineOptions& options) {
  detail::require_nonnegative("warmup_cosine", "peak", options.peak);
  detail::require_nonnegative("warmup_cosine", "end", options.end);
  require_steps("warmup_cosine", "warmup_steps", options.warmup_steps);
  if (options.total_steps < options.warmup_steps) {
    fail("warmup_cosine: total_steps is ", options.total_steps, ", but includes the warm-up, so it must be ",
         options.warmup_steps, " or more");
  }
  return warmup(options.warmup_steps,
                cosine_schedule({options.peak, options.end, options.total_steps - options.warmup_steps}));
}

}  // namespace weft::optim
