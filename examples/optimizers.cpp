// A race between AdamW, Muon and SOAP on the GPT of the transformer example.
//
//     ./run optimizers --text book.txt
//
// Each gets the same learning rates, first weights and batches. Its best run is plotted against steps and
// against seconds, and timed to the loss that AdamW's best run ends with.

#include <weft/weft.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <format>
#include <iostream>
#include <limits>
#include <string>
#include <vector>

#include "support/byte_gpt.h"
#include "support/corpus.h"
#include "support/example.h"
#include "support/loss_curve.h"
#include "support/named_optimizer.h"
#include "support/stopwatch.h"
#include "support/training.h"

using namespace weft;
using support::Gpt;

namespace {

constexpr std::array kOptimizers{"adamw", "muon", "soap"};  // the first sets the loss to reach
constexpr double kRateFactor = 3;
constexpr int64_t kEstimatesPerRun = 20;
constexpr int64_t kBatchesPerEstimate = 24;
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

struct Config {
  support::GptConfig gpt;
  double lowest_rate = 1e-3;
  int64_t rates = 3;
};

struct Run {
  std::string optimizer;
  double rate = 0;
  /// The same estimates of the validation loss. The seconds are those spent in steps, compiling included.
  support::LossLine by_step;
  support::LossLine by_second;
  /// Infinite if the run diverged.
  double final_loss = std::numeric_limits<double>::infinity();
};

class Sweep {
 public:
  Sweep(const support::Example& example, const Config& config)
      : example_(example), config_(config), corpus_(support::read_corpus(config.gpt)) {}

  const std::string& text_name() const { return corpus_.text.name; }

  /// Tries each rate on `optimizer`.
  Run best_run(const std::string& optimizer) const {
    // Rates are inputs of the compiled step, so only the first run compiles it.
    const auto train_step = jit([&](const Gpt& model, const Optimizer& updater, const Rngs& rngs) {
      const support::TextBatch batch = support::random_batch(rngs(), corpus_.training_ids, config_.gpt);
      auto [loss, grads] =
          value_and_grad(model, [&] { return nn::cross_entropy(model(batch.inputs), batch.targets); });
      updater.update(model, grads);
      return loss;
    });

    std::vector<Run> runs;
    for (int64_t i = 0; i < config_.rates; ++i) {
      const Run& run =
          runs.emplace_back(train(optimizer, config_.lowest_rate * std::pow(kRateFactor, i), train_step));
      std::cout << std::format(
          "{} at rate {:g}: {}\n", optimizer, run.rate,
          std::isfinite(run.final_loss) ? std::format("loss {:.4f}", run.final_loss) : "diverged");
    }
    const auto best = std::ranges::min_element(runs, {}, &Run::final_loss);
    if (!std::isfinite(best->final_loss))
      fail(optimizer, " diverged at every rate; give a --lowest-rate below ", config_.lowest_rate);
    if (runs.size() > 1 && (best == runs.begin() || best == runs.end() - 1)) {
      std::cout << std::format("{} did best at an end of the sweep; see --lowest-rate and --rates\n",
                               optimizer);
    }
    return *best;
  }

 private:
  template <class TrainStep>
  Run train(const std::string& name, double rate, const TrainStep& train_step) const {
    const Rngs rngs(example_.seed());
    const Gpt model = support::make_gpt(config_.gpt, corpus_.vocabulary.size(), rngs);
    const Optimizer optimizer(
        model, optim::chain(optim::check_finite(), support::named_optimizer(name, rate, example_.steps())));
    support::Training training(
        example_, {{"model", model}, {"optimizer", optimizer}, {"rngs", rngs}},
        {.metrics = {"loss", "seconds", "val_loss"}, .subfolder = std::format("{}_{:g}", name, rate)});

    Run run{.optimizer = name, .rate = rate};
    double seconds = training.step() == 0 ? 0 : training.latest("seconds");
    try {
      while (training.next_step()) {
        const support::Stopwatch stopwatch;
        training.record("loss", train_step(model, optimizer, rngs).template item<double>());
        seconds += stopwatch.seconds();
        training.record("seconds", seconds);
        if (!training.every(std::max<int64_t>(example_.steps() / kEstimatesPerRun, 1))) continue;
        training.record("val_loss", support::measure_loss(model, corpus_.validation_ids, config_.gpt,
                                                          kBatchesPerEstimate));
      }
    } catch (const ValueError&) {  // from check_finite
      return run;
    }

    run.by_step.name = run.by_second.name = std::format("{}, rate {:g}", name, rate);
    const std::vector<support::LossPoint> clock = training.history("seconds");
    for (const auto& [step, loss] : training.history("val_loss")) {
      const auto time = std::ranges::find(clock, step, &support::LossPoint::step);
      run.by_step.points.push_back({static_cast<double>(step), loss});
      run.by_second.points.push_back({time != clock.end() ? time->loss : kNan, loss});
    }
    if (const double loss = training.latest("val_loss"); std::isfinite(loss)) run.final_loss = loss;
    return run;
  }

  const support::Example& example_;
  const Config& config_;
  support::Corpus corpus_;
};

/// Prints what each of the `best` runs needs to reach the first one's final loss.
support::Figures report(const std::vector<Run>& best) {
  const double target = best.front().final_loss;
  support::Figures figures{{"target_loss", target}};
  std::cout << std::format("\nTo reach {}'s final validation loss, {:.4f}:\n", best.front().optimizer,
                           target);
  constexpr std::string_view kRow = "{:<10}{:>8}{:>12}{:>8}{:>9}\n";
  std::cout << std::format(kRow, "optimizer", "rate", "final loss", "steps", "seconds");
  for (const Run& run : best) {
    const std::optional<double> steps = support::first_reached(run.by_step, target);
    const std::optional<double> seconds = support::first_reached(run.by_second, target);
    std::cout << std::format(
        kRow, run.optimizer, std::format("{:g}", run.rate), std::format("{:.4f}", run.final_loss),
        steps ? std::format("{:.0f}", *steps) : "never", seconds ? std::format("{:.1f}", *seconds) : "never");
    figures.insert(figures.end(), {{run.optimizer + "_rate", run.rate},
                                   {run.optimizer + "_val_loss", run.final_loss},
                                   {run.optimizer + "_steps", steps.value_or(kNan)},
                                   {run.optimizer + "_seconds", seconds.value_or(kNan)}});
  }
  return figures;
}

support::Figures run(const support::Example& example, const Config& config) {
  const Sweep sweep(example, config);
  const std::string steps_file = example.output_file("loss_by_step.svg");
  const std::string seconds_file = example.output_file("loss_by_second.svg");

  std::vector<Run> best;
  std::vector<support::LossLine> by_step;
  std::vector<support::LossLine> by_second;
  for (const char* optimizer : kOptimizers) {
    best.push_back(sweep.best_run(optimizer));
    by_step.push_back(best.back().by_step);
    by_second.push_back(best.back().by_second);
  }

  const std::string title = "Validation loss on " + sweep.text_name();
  support::write_loss_chart(steps_file, title, "step", by_step);
  support::write_loss_chart(seconds_file, title, "seconds", by_second);
  support::Figures figures = report(best);
  std::cout << std::format("wrote {} and {}\n", steps_file, seconds_file);
  return figures;
}

}  // namespace

int main(int argc, char** argv) {
  Config config;
  support::Example example("optimizers", "Trains a small GPT with AdamW, Muon and SOAP, and compares them.",
                           /*default_steps=*/500, {.keep = 1});
  support::CommandLine& flags = example.flags();
  support::add_gpt_flags(flags, config.gpt);
  flags.real("--lowest-rate", config.lowest_rate, "First peak learning rate of the sweep", {1e-12, 1e30});
  flags.integer("--rates", config.rates, "Learning rates to try, each three times the one before", {1, 20});
  return example.run(argc, argv, [&] { return run(example, config); });
}
