#pragma once

#include <weft/optim/hyper.h>

#include <cstdint>
#include <vector>

// The first update has count 0. A ramp stays at its last value once its steps are over.
namespace weft::optim {

/// `value` at every count.
Schedule constant_schedule(double value);

/// From `start` at count 0 to `end` at count `steps`.
struct RampOptions {
  double start = 0;
  double end = 0;
  int64_t steps = 0;
};

/// A straight line from `start` to `end`.
Schedule linear_schedule(const RampOptions& options);

/// Half a cosine wave from `start` to `end` (Loshchilov and Hutter, "SGDR", 2017).
Schedule cosine_schedule(const RampOptions& options);

struct ExponentialOptions {
  double start = 0;
  /// What the value is multiplied by over every `steps` steps: above 0, and at most 1.
  double factor = 1;
  int64_t steps = 1;
  /// Falls only once every `steps` steps, rather than a little on each.
  bool staircase = false;
  /// It falls no further than this.
  double end = 0;
};

/// max(start * factor^(count / steps), end).
Schedule exponential_schedule(const ExponentialOptions& options);

/// `schedules[i + 1]` takes over at count `boundaries[i]`, and runs from its own count 0.
Schedule join_schedules(std::vector<Schedule> schedules, std::vector<int64_t> boundaries);

/// A straight line from 0 to the first value of `then` over `steps`, after which `then` runs from its own
/// count 0.
Schedule warmup_schedule(int64_t steps, Schedule then);
Schedule warmup_schedule(int64_t steps, double then);

struct WarmupCosineOptions {
  /// The value at count `warmup_steps`.
  double peak = 0;
  int64_t warmup_steps = 0;
  /// Warm-up included.
  int64_t total_steps = 0;
  double end = 0;
};

/// From 0 up to `peak` in a straight line, and then down to `end` along half a cosine wave.
Schedule warmup_cosine_schedule(const WarmupCosineOptions& options);

}  // namespace weft::optim
