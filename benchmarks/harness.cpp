#include "harness.h"

#include <weft/core/device.h>
#include <weft/core/error.h>
#include <weft/graph/transforms/jit.h>

#include <sched.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "support/stopwatch.h"

namespace bench {
namespace {

double percentile_of_sorted(const std::vector<double>& values, double fraction) {
  return values[static_cast<size_t>(std::ceil(fraction * static_cast<double>(values.size()))) - 1];
}

int64_t status_kib(std::string_view field) {
  // getrusage would count the shell that this process replaced.
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word;) {
    if (int64_t kib = 0; word.starts_with(field) && status >> kib) return kib;
  }
  weft::fail("found no ", field, " in /proc/self/status; the benchmarks need Linux with /proc mounted");
}

}  // namespace

double timed(const std::function<void()>& call) {
  weft::synchronize();
  const support::Stopwatch stopwatch;
  call();
  weft::synchronize();
  return stopwatch.seconds();
}

Repeats time_within(const Budget& budget, const std::function<void()>& call) {
  // Written before the first call, or the timings themselves would show as growth.
  constexpr int64_t kMostPrepared = 10'000'000;
  std::vector<double> seconds(std::min(budget.steps, kMostPrepared));
  seconds.clear();
  support::Figures memory;
  const support::Stopwatch all_calls;
  while (seconds.empty() || (std::ssize(seconds) < budget.steps && all_calls.seconds() < budget.seconds)) {
    seconds.push_back(timed(call));
    const int64_t quarter = std::ssize(memory) + 1;
    if (std::ssize(seconds) == budget.steps / kQuarters * quarter && quarter <= kQuarters)
      memory.push_back(resident_after_quarter(quarter));
  }
  return {std::move(seconds), std::move(memory)};
}

support::Figures time_steps(const std::function<double()>& step, const Budget& budget) {
  double first_loss = 0;
  double last_loss = 0;
  const double first_seconds = timed([&] { first_loss = step(); });
  const auto [seconds, memory] = time_within(budget, [&] { last_loss = step(); });
  return step_figures(first_seconds, seconds) + memory +
         support::Figures{{"gc_ms_max", 0.0},  // Weft has no garbage collector; its peers report theirs
                          {"loss_first", first_loss},
                          {"loss_last", last_loss}};
}

support::Figures step_figures(double first_seconds, std::vector<double> seconds) {
  std::ranges::sort(seconds);
  const double middle = median(seconds);
  return {{"first_step_s", first_seconds},
          {"steps", std::ssize(seconds)},
          {"step_ms_min", milliseconds(seconds.front())},
          {"step_ms_median", milliseconds(middle)},
          {"step_ms_p99", milliseconds(percentile_of_sorted(seconds, 0.99))},
          {"step_ms_max", milliseconds(seconds.back())},
          {"steps_over_5x_median", seconds.end() - std::ranges::upper_bound(seconds, 5 * middle)}};
}

support::Figures compile_figures(const weft::JitStats& stats) {
  return {{"compile_s", stats.compile_seconds},
          {"compiles", stats.compiles},
          {"kernels", stats.kernels},
          {"arena_mb", mebibytes(stats.arena_bytes)}};
}

support::Figures operator+(support::Figures figures, const support::Figures& more) {
  figures.insert(figures.end(), more.begin(), more.end());
  return figures;
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

double milliseconds(double seconds) { return std::round(seconds * 1e9) / 1e6; }

double mebibytes(int64_t bytes) { return std::round(static_cast<double>(bytes) / 0x1p20 * 1e3) / 1e3; }

void pin_to_cores(int64_t first, int64_t count) {
  const auto check = [&](int status) {
    if (status != 0)
      weft::fail("cannot pin the process to ", count, " cores: ", std::generic_category().message(errno));
  };
  cpu_set_t cores;
  check(sched_getaffinity(0, sizeof(cores), &cores));
  std::vector<int> allowed;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &cores)) allowed.push_back(core);
  }
  CPU_ZERO(&cores);
  for (int64_t i = first; i < first + count; ++i) CPU_SET(allowed[i % std::ssize(allowed)], &cores);
  // The threads that communicate have already started.
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task"))
    check(sched_setaffinity(std::stoi(thread.path().filename()), sizeof(cores), &cores));
}

int64_t resident_mib() { return status_kib("VmRSS") / 1024; }

int64_t peak_resident_mib() { return status_kib("VmHWM") / 1024; }

support::Figure resident_after_quarter(int64_t quarter) {
  return {weft::detail::concat("rss_quarter_", quarter, "_mb"), mebibytes(status_kib("VmRSS") * 1024)};
}

bool malloc_is_tuned() {
  const char* tunables = std::getenv("GLIBC_TUNABLES");
  return tunables != nullptr && std::string_view(tunables).find("malloc") != std::string_view::npos;
}

}  // namespace bench
