#pragma once

#include <cstdint>
#include <functional>

#include "support/json_line.h"

// Timing, and facts about the process.
namespace bench {

/// How many steps follow the first: `steps`, or as many as start within `seconds`, but at least one.
struct Budget {
  int64_t steps;
  double seconds;
};

/// Times a first call of `step`, which returns the loss, and then those that the budget allows.
support::Figures time_steps(const std::function<double()>& step, const Budget& budget);

/// Keeps this process to the first `count` of the cores that it may use. Call it before any thread starts.
void pin_to_cores(int64_t count);

/// The most memory that this process has had resident, in MiB.
int64_t peak_resident_mib();

/// Whether GLIBC_TUNABLES changes how malloc behaves.
bool malloc_is_tuned();

}  // namespace bench
