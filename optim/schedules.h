#pragma once

#include <weft/optim/hyper.h>

#include <cstdint>

// Each stays at its last value once its steps are over. The first update has count 0.
namespace weft::optim {

struct RampOptions {
  double start = 0;
  double end = 0;
  int64_t steps = 0;
};

/// A straight line from `start` to `end`.
Schedule linear_schedule(const RampOptions& options);

/// Half a cosine wave from `start` to `end` (Loshchilov and Hutter, "SGDR", 2017).
Schedule cosine_schedule(const RampOptions& options);

/// A straight line from 0 to the first value of `then` over `steps`, after which `then` runs from its own
/// count 0.
Schedule warmup(int64_t steps, Schedule then);
Schedule warmup(int64_t steps, double then);

struct WarmupCosineOptions {
  double peak = 0;
  int64_t warmup_steps = 0;
  /// Warm-up included.
  int64_t total_steps = 0;
  double end = 0;
};

/// From 0 up to `peak` in a straight line, and then down to `end` along half a cosine wave.
Schedule warmup_cosine(const WarmupCosineOptions& options);

}  // namespace weft::optim
