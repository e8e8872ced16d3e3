// Measures one workload in a new process and prints one JSON line.

#include <weft/core/autocast.h>
#include <weft/core/device.h>
#include <weft/core/error.h>
#include <weft/core/version.h>
#include <weft/distributed/mpi.h>
#include <weft/graph/inspect/profile.h>

#include <algorithm>
#include <array>
#include <iostream>
#include <limits>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "support/command_line.h"
#include "workloads.h"

namespace bench {
namespace {

struct Workload {
  std::string_view name;
  std::string_view description;
  /// Those that it takes, of the flags that not every workload does.
  std::string_view flags;
  int64_t default_steps;
  support::Figures (*run)(const Settings& settings);
};

constexpr std::array kWorkloads{
    Workload{"mlp", "Trains 97 parameters with SGD: the cost of a call", "--steps", 10'000, run_mlp},
    Workload{"deep", "Trains a decoder of 48 narrow layers: the cost of each kernel and each parameter",
             "--steps --layers --width --heads --batch --tokens --scan --remat --sharded", 1'000, run_deep},
    Workload{"gpt",
             "Trains a decoder of 10.8 million parameters on 8 x 256 tokens; large, GPT-2 small on 8 x 1024",
             "--steps --layers --width --heads --batch --tokens --scan --remat --large --bf16 --sharded", 8,
             run_gpt},
    Workload{"bert", "Trains BERT-base to classify 8 x 128 tokens; large, 64 x 128",
             "--steps --layers --width --heads --batch --tokens --large --bf16 --sharded", 4, run_bert},
    Workload{"bert_soap", "Trains BERT-base with SOAP on 5 x 8 tokens; large, 64 x 128",
             "--steps --layers --width --heads --batch --tokens --large --compile-only", 5, run_bert_soap},
    Workload{
        "unet",
        "Trains a UNet of base width 32 on 4 images of 128 x 128; large, of width 64 on 2 of 1000 x 1000",
        "--steps --batch --side --large --bf16", 8, run_unet},
    Workload{"unet_memory",
             "Plans a step of a UNet of base width 64 on 2 images of 1000 x 1000, then runs it: the planned "
             "peak, and how far resident memory rose from before the model was made",
             "--side --compile-only", 0, run_unet_memory},
    Workload{"varlen",
             "Trains the embedding of Whisper-tiny's decoder at 16 new lengths, then at the same again",
             "--layers --width --heads --batch", 0, run_varlen},
    Workload{"shapes",
             "Trains a small decoder on 2,000 shapes, one a step: resident memory after each quarter",
             "--steps --layers", 2'000, run_shapes},
    Workload{"decode", "Generates 64 tokens after a prompt of 16, with GPT-2 small and a key/value cache",
             "--layers --width --heads --batch --bf16", 0, run_decode},
    Workload{"small_ops", "Runs 1,000 eager ops on 8 x 8 tensors a step: the cost of an op outside jit",
             "--steps", 500, run_small_ops},
    Workload{"closure", "Multiplies a vector by a captured bf16 matrix: compile time and peak memory",
             "--steps --dim --weights", 5, run_closure},
    Workload{"chain", "Compiles a long chain of mixed ops and its gradient: time per op and per stage",
             "--ops", 0, run_chain},
};

std::vector<std::string> workload_names() {
  std::vector<std::string> names(kWorkloads.size());
  std::ranges::transform(kWorkloads, names.begin(), &Workload::name);
  return names;
}

std::string overview() {
  std::string text = "Measures one workload and prints one JSON line.\n\n";
  for (const Workload& workload : kWorkloads) {
    text += weft::detail::concat(workload.name, ": ", workload.description, " (", workload.flags, ").\n");
  }
  return text +
         "\nMemory is in MiB. arena_mb is planned for all of a step's intermediate results. activation_mb is "
         "planned for the forward and backward passes alone, with the parameters' gradients kept "
         "outside.\n\nThose that take --sharded also run on several ranks, each with a whole batch of its "
         "own: ./run -n 2 bench gpt --threads 1. --seconds then has no effect.";
}

struct Request {
  std::string workload;
  weft::Device device = weft::Device::cpu();
  std::string precision = "f32";
  int64_t threads = 2;
  std::optional<int64_t> steps;
  std::string weights = "closed";
  bool profile = false;
  Settings settings;
};

Settings settings_for(const Workload& workload, const Request& request) {
  if (request.weights != "closed" && request.weights != "argument") {
    weft::fail("got --weights '", request.weights, "' but needs closed or argument");
  }
  Settings settings = request.settings;
  settings.budget.steps = request.steps.value_or(workload.default_steps);
  settings.pass_weight = request.weights == "argument";

  for (const auto& [flag, is_given] :
       {std::pair("--steps", request.steps.has_value()), std::pair("--layers", settings.layers.has_value()),
        std::pair("--width", settings.width.has_value()), std::pair("--heads", settings.heads.has_value()),
        std::pair("--tokens", settings.tokens.has_value()), std::pair("--batch", settings.batch.has_value()),
        std::pair("--scan", settings.scan), std::pair("--remat", settings.remat),
        std::pair("--dim", settings.dim.has_value()), std::pair("--weights", settings.pass_weight),
        std::pair("--ops", settings.ops.has_value()), std::pair("--large", settings.large),
        std::pair("--compile-only", settings.compile_only), std::pair("--side", settings.side.has_value()),
        std::pair("--bf16", settings.bf16), std::pair("--sharded", settings.sharded)}) {
    if (is_given && workload.flags.find(flag) == std::string_view::npos) {
      weft::fail("got ", flag, ", but ", workload.name, " has no use for it; it takes ", workload.flags);
    }
  }
  if (const int ranks = weft::distributed::world().size(); ranks > 1) {
    if (workload.flags.find("--sharded") == std::string_view::npos)
      weft::fail("got ", ranks, " ranks, but ", workload.name, " runs on one; --help says which run on more");
    settings.budget.seconds = std::numeric_limits<double>::infinity();  // ranks must stop together
  }
  return settings;
}

void set_precision(const Request& request) {
  weft::CudaOptions options = weft::cuda_options();
  options.tf32 = request.precision == "tf32";
  if (options.tf32 && request.device.kind() != weft::Device::Kind::cuda)
    weft::fail("got --precision tf32, but only a GPU has it; add --device cuda");
  weft::set_cuda_options(options);
}

support::Figures measure(const Request& request, const weft::distributed::Group& group) {
  pin_to_cores(group.local_rank() * request.threads, request.threads);
  weft::set_thread_count(static_cast<int>(request.threads));
  set_precision(request);
  const weft::DeviceScope scope(group.local_device(request.device));
  const auto products = weft::autocast(request.settings.bf16 ? weft::DType::bf16 : weft::DType::f32);

  const Workload& workload = *std::ranges::find(kWorkloads, request.workload, &Workload::name);
  support::Figures figures;
  const auto run = [&] { figures = workload.run(settings_for(workload, request)); };
  if (request.profile) {
    std::cerr << weft::profile(run);
  } else {
    run();
  }
  return support::Figures{{"workload", request.workload},
                          {"peer", "weft"},
                          {"mode", "jit"},
                          {"version", std::string(weft::version())},
                          {"device", to_string(request.device)},
                          {"precision", request.settings.bf16 ? "bf16" : request.precision},
                          {"size", request.settings.large ? "large" : "small"},
                          {"threads", request.threads},
                          {"ranks", int64_t{group.size()}}} +
         figures +
         support::Figures{{"peak_rss_mb", peak_resident_mib()},
                          {"malloc", malloc_is_tuned() ? "tuned" : "default"}};
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  bench::Request request;
  bench::Settings& settings = request.settings;
  support::CommandLine flags("bench", bench::overview());
  flags.choice("workload", request.workload, bench::workload_names(), "What to measure");
  flags.device("--device", request.device, "Where to compute");
  flags.one_of("--precision", request.precision, {"f32", "tf32"}, "Of a GPU's products and convolutions");
  flags.toggle("--bf16", settings.bf16, "Train with products in bf16; decode with weights in bf16");
  flags.toggle("--large", settings.large, "Take the model and batch that fill a GPU");
  flags.integer("--threads", request.threads, "Threads, and cores to pin them to", support::kThreadCounts);
  flags.integer("--steps", request.steps,
                "Steps after the first; for shapes, in all (default: the workload's)");
  flags.real("--seconds", settings.budget.seconds, "Time limit on steps that repeat one batch");
  flags.integer("--layers", settings.layers, "Depth of a transformer (default: the workload's)");
  flags.integer("--width", settings.width, "Width of a transformer (default: the workload's)");
  flags.integer("--heads", settings.heads, "Attention heads (default: the workload's)");
  flags.integer("--tokens", settings.tokens, "Length of a sequence (default: the workload's)");
  flags.integer("--batch", settings.batch, "Sequences or images in a batch (default: the workload's)");
  flags.toggle("--scan", settings.scan, "Loop over the blocks with scan instead of unrolling them");
  flags.toggle("--remat", settings.remat, "Recompute each block in the backward pass");
  flags.toggle("--sharded", settings.sharded, "Share out the optimizer's state among the ranks");
  flags.toggle("--compile-only", settings.compile_only, "Compile the step, but do not run it");
  flags.toggle("--profile", request.profile, "Print the whole run's time in each kernel to standard error");
  flags.integer("--dim", settings.dim, "Side of closure's matrix (default: 1000)");
  flags.text("--weights", request.weights, "How closure reaches its matrix: closed or argument");
  flags.integer("--ops", settings.ops, "About how many ops chain has, gradient included (default: 10000)");
  flags.integer("--side", settings.side, "Height and width of a UNet's images (default: the workload's)");
  return flags.run(argc, argv, [&] {
    const weft::distributed::Group group = weft::distributed::join();
    const support::Figures figures = bench::measure(request, group);
    if (group.rank() == 0) std::cout << support::json_line(figures) << '\n';
  });
}
