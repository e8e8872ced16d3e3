#include "harness.h"

#include <weft/core/error.h>

#include <sched.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "support/stopwatch.h"

namespace bench {
namespace {

double median_of_sorted(const std::vector<double>& values) {
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

double percentile_of_sorted(const std::vector<double>& values, double fraction) {
  return values[static_cast<size_t>(std::ceil(fraction * static_cast<double>(values.size()))) - 1];
}

/// To the clock's resolution, a nanosecond.
double milliseconds(double seconds) { return std::round(seconds * 1e9) / 1e6; }

}  // namespace

support::Figures time_steps(const std::function<double()>& step, const Budget& budget) {
  const support::Stopwatch first_step;
  const double first_loss = step();
  const double first_seconds = first_step.seconds();

  std::vector<double> seconds;
  double last_loss = first_loss;
  const support::Stopwatch all_steps;
  while (seconds.empty() || (std::ssize(seconds) < budget.steps && all_steps.seconds() < budget.seconds)) {
    const support::Stopwatch one_step;
    last_loss = step();
    seconds.push_back(one_step.seconds());
  }

  std::ranges::sort(seconds);
  const double median = median_of_sorted(seconds);
  return {{"first_step_s", first_seconds},
          {"steps", std::ssize(seconds)},
          {"step_ms_min", milliseconds(seconds.front())},
          {"step_ms_median", milliseconds(median)},
          {"step_ms_p99", milliseconds(percentile_of_sorted(seconds, 0.99))},
          {"step_ms_max", milliseconds(seconds.back())},
          {"steps_over_5x_median", seconds.end() - std::ranges::upper_bound(seconds, 5 * median)},
          {"gc_ms_max", 0.0},  // Weft has no garbage collector; its peers report theirs
          {"loss_first", first_loss},
          {"loss_last", last_loss}};
}

void pin_to_cores(int64_t count) {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof(cores), &cores) == 0) {
    for (int core = CPU_SETSIZE - 1; CPU_COUNT(&cores) > count; --core) CPU_CLR(core, &cores);
    if (sched_setaffinity(0, sizeof(cores), &cores) == 0) return;
  }
  weft::fail("cannot pin the process to ", count, " cores: ", std::generic_category().message(errno));
}

int64_t peak_resident_mib() {
  // getrusage would count the shell that this process replaced.
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word;) {
    if (int64_t kib = 0; word == "VmHWM:" && status >> kib) return kib / 1024;
  }
  weft::fail("found no VmHWM in /proc/self/status; the benchmarks need Linux with /proc mounted");
}

bool malloc_is_tuned() {
  const char* tunables = std::getenv("GLIBC_TUNABLES");
  return tunables != nullptr && std::string_view(tunables).find("malloc") != std::string_view::npos;
}

}  // namespace bench
