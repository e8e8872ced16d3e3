// Measures one workload in a new process and prints one JSON line.

#include <weft/core/device.h>

#include <algorithm>
#include <array>
#include <iostream>
#include <string>
#include <string_view>
#include <vector>

#include "support/command_line.h"
#include "workloads.h"

namespace bench {
namespace {

struct Workload {
  std::string_view name;
  int64_t default_steps;
  support::Figures (*run)(const Settings& settings);
};

constexpr std::array kWorkloads{
    Workload{"mlp", 10'000, run_mlp},
    Workload{"deep", 1'000, run_deep},
    Workload{"gpt", 8, run_gpt},
    Workload{"bert", 4, run_bert},
};

std::vector<std::string> workload_names() {
  std::vector<std::string> names(kWorkloads.size());
  std::ranges::transform(kWorkloads, names.begin(), &Workload::name);
  return names;
}

struct Request {
  std::string workload;
  int64_t threads = 2;
  std::optional<int64_t> steps;
  double seconds = 60;
  std::optional<int64_t> layers;
};

support::Figures measure(const Request& request) {
  pin_to_cores(request.threads);
  weft::set_thread_count(static_cast<int>(request.threads));

  const Workload& workload = *std::ranges::find(kWorkloads, request.workload, &Workload::name);
  const Budget budget{.steps = request.steps.value_or(workload.default_steps), .seconds = request.seconds};
  support::Figures figures = workload.run({.budget = budget, .layers = request.layers});

  figures.insert(figures.begin(), {{"workload", request.workload},
                                   {"peer", "weft"},
                                   {"mode", "jit"},
                                   {"version", WEFT_VERSION},
                                   {"threads", request.threads}});
  figures.push_back({"peak_rss_mb", peak_resident_mib()});
  figures.push_back({"malloc", malloc_is_tuned() ? "tuned" : "default"});
  return figures;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  bench::Request request;
  support::CommandLine flags("bench", "Times the training steps of one workload and prints one JSON line.");
  flags.choice("workload", request.workload, bench::workload_names(), "What to measure");
  flags.integer("--threads", request.threads, "Threads, and cores to pin them to", support::kThreadCounts);
  flags.integer("--steps", request.steps, "Steps after the first (default: the workload's)");
  flags.real("--seconds", request.seconds, "Time limit on those steps");
  flags.integer("--layers", request.layers, "Depth of a transformer (default: the workload's)");
  return flags.run(argc, argv, [&] { std::cout << support::json_line(bench::measure(request)) << '\n'; });
}
