#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "support/json_line.h"

namespace weft {
struct JitStats;
}

// Timing, and facts about the process.
namespace bench {

/// How many steps follow the first: `steps`, or as many as start within `seconds`, but at least one.
struct Budget {
  int64_t steps;
  double seconds;
};

inline constexpr int64_t kQuarters = 4;

struct Repeats {
  std::vector<double> seconds;  // of each call
  support::Figures memory;      // resident after each quarter of the budget's steps that was reached
};

/// The seconds that one call takes, with the work that it queues on the default device.
double timed(const std::function<void()>& call);
/// Measures as many calls as the budget allows.
Repeats time_within(const Budget& budget, const std::function<void()>& call);
/// Times a first call of `step`, which returns the loss, and then those that the budget allows.
support::Figures time_steps(const std::function<double()>& step, const Budget& budget);

/// The first step's time, and the spread of the later ones, of which there must be at least one.
support::Figures step_figures(double first_seconds, std::vector<double> seconds);
/// What compiling cost, and what it planned for the latest call.
support::Figures compile_figures(const weft::JitStats& stats);
support::Figures operator+(support::Figures figures, const support::Figures& more);

double median(std::vector<double> values);
/// To the clock's resolution, a nanosecond.
double milliseconds(double seconds);
double mebibytes(int64_t bytes);

/// Keeps this process to `count` of the cores that it may use: those from the `first` on, going round if
/// there are too few.
void pin_to_cores(int64_t first, int64_t count);

/// The memory that this process has resident now, and the most that it has had, in MiB.
int64_t resident_mib();
int64_t peak_resident_mib();
/// What is resident now, to the KiB, as the figure for that `quarter` of a run, counted from 1.
support::Figure resident_after_quarter(int64_t quarter);

/// Whether GLIBC_TUNABLES changes how malloc behaves.
bool malloc_is_tuned();

}  // namespace bench
