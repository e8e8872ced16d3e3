// A small GPT that learns to continue a text, one byte at a time.
//
//     ./run transformer                     trains on Weft's own docs and sources
//     ./run transformer --text book.txt     trains on a file of yours
//     ./run transformer --resume            goes on after Ctrl-C or a crash
//     ./run -n 2 transformer                divides each batch between two processes
//
// The model is in support/byte_gpt.h. The defaults are nanoGPT's recipe for a CPU, except that the blocks'
// first weights scale with the width.

#include <weft/weft.h>

#include <algorithm>
#include <cmath>
#include <format>
#include <iostream>
#include <optional>
#include <string>
#include <vector>

#include "support/byte_gpt.h"
#include "support/corpus.h"
#include "support/example.h"
#include "support/loss_curve.h"
#include "support/named_optimizer.h"
#include "support/stopwatch.h"
#include "support/training.h"
#include "support/unicode.h"

using namespace weft;
using support::Gpt;

namespace {

struct Config {
  support::GptConfig gpt;

  std::string optimizer = "adamw";
  std::optional<double> learning_rate;

  std::string prompt;
  int64_t sample_bytes = 400;
  double temperature = 0.8;
};

// Training --------------------------------------------------------------------------------------------

struct History {
  support::LossCurve training{"training"};
  support::LossCurve validation{"validation (estimate)"};
  double last_loss = 0;
  std::string metrics_file;
  double compile_seconds = 0;
  double tokens_per_second = 0;
};

History train(Gpt& model, const Tensor& training_ids, const Tensor& validation_ids, const Config& config,
              const support::Example& example, const Rngs& rngs) {
  const double learning_rate =
      config.learning_rate.value_or(support::default_learning_rate(config.optimizer));
  const distributed::Group& group = example.group();
  distributed::broadcast(model, group);
  Optimizer optimizer(model, example.data_parallel(
                                 support::named_optimizer(config.optimizer, learning_rate, example.steps())));

  // The first call traces this function and compiles all of it, from drawing the batch to the update.
  // Later calls replay the compiled kernels, which change the model and the optimizer in place.
  const auto train_step = jit([&](Gpt& gpt, Optimizer& updater, const Tensor& ids) {
    const support::TextBatch batch = support::random_batch(rngs(), ids, config.gpt, group);
    auto [loss, grads] =
        value_and_grad(gpt, [&] { return nn::cross_entropy(gpt(batch.inputs), batch.targets); });
    const Tensor windows = full({}, batch.inputs.shape(0));  // which may differ between ranks
    updater.update(gpt, grads, windows);
    return distributed::weighted_mean(loss, windows, group);
  });

  constexpr int64_t kStepsBetweenEstimates = 250;
  constexpr int64_t kBatchesPerEstimate = 20;
  History history;
  double seconds = 0;
  // These parts are all that a step changes, so a run that resumes from them is the one that never stopped.
  support::Training training(example, {{"model", model}, {"optimizer", optimizer}, {"rngs", rngs}},
                             {.metrics = {"loss", "val_loss"}});
  io::Progress& progress = training.progress();
  while (training.next_step()) {
    const support::Stopwatch stopwatch;
    const auto loss = train_step(model, optimizer, training_ids).item<double>();
    seconds += stopwatch.seconds();
    if (!std::isfinite(loss)) {
      fail("the loss is ", loss, " at step ", training.step(), "; try a --learning-rate below ",
           learning_rate);
    }
    training.record("loss", loss);

    const int64_t tokens = training.steps_taken() * config.gpt.batch * config.gpt.context;
    history.compile_seconds = train_step.stats().compile_seconds;
    history.tokens_per_second = static_cast<double>(tokens) / (seconds - history.compile_seconds);
    if (training.steps_taken() == 1)
      progress.print(std::format("compiled the step in {:.3f} s", history.compile_seconds));
    progress.set_status(std::format("loss {:.3f}, {:.0f} tokens/s", loss, history.tokens_per_second));

    if (training.every(kStepsBetweenEstimates)) {
      const double estimate =
          support::measure_loss(model, validation_ids, config.gpt, kBatchesPerEstimate, group);
      training.record("val_loss", estimate);
      progress.print(std::format("step {}: validation loss about {:.3f}", training.step(), estimate));
    }
  }
  history.training.points = training.history("loss");
  history.validation.points = training.history("val_loss");
  history.last_loss = training.latest("loss");
  history.metrics_file = training.metrics_file();
  return history;
}

// Sampling --------------------------------------------------------------------------------------------

/// `ids` followed by `config.sample_bytes` more, each drawn from what the model expects next.
std::vector<int32_t> generate(const Gpt& model, std::vector<int32_t> ids, const Config& config,
                              const Rngs& rngs) {
  const ScopedMode without_dropout(model, Mode::eval);

  // This is traced once, because the window keeps its shape and `last` is a tensor rather than an integer.
  // Attention is causal, so the padding after `last` changes nothing.
  const auto next_id = jit([&](const Tensor& window, const Tensor& last) {
    const Tensor logits = model(window)[0][last];
    return config.temperature == 0 ? argmax(logits)
                                   : random::categorical(rngs(), logits / config.temperature);
  });

  for (int64_t i = 0; i < config.sample_bytes; ++i) {
    const int64_t length = std::min(std::ssize(ids), config.gpt.context);
    std::vector<int32_t> window(ids.end() - length, ids.end());
    window.resize(config.gpt.context);
    ids.push_back(next_id(tensor(window, {1, config.gpt.context}), full({}, length - 1)).item<int32_t>());
  }
  return ids;
}

// The program -----------------------------------------------------------------------------------------

support::Figures run(const support::Example& example, const Config& config) {
  const auto [text, vocabulary, training_ids, validation_ids] = support::read_corpus(config.gpt);
  const auto prompt =
      vocabulary.encode(config.prompt.empty() ? text.bytes.substr(0, 1) : config.prompt, "--prompt");

  const Rngs rngs(example.seed());
  Gpt model = support::make_gpt(config.gpt, vocabulary.size(), rngs);
  const std::string weights_file = example.output_file("model.safetensors");
  const std::string chart_file = example.output_file("loss.svg");
  std::cout << std::format("text: {}, {} bytes of {} kinds\n", text.name, text.bytes.size(),
                           vocabulary.size());
  std::cout << std::format("model: {} parameters\n", count_params(model));

  const History history = train(model, training_ids, validation_ids, config, example, rngs);
  const double val_loss = support::measure_loss(model, validation_ids, config.gpt, {}, example.group());
  if (example.group().rank() > 0) return {};

  io::save_safetensors(weights_file, state(model, of<Param>),
                       {{"vocabulary", vocabulary.to_json()}, {"heads", std::to_string(config.gpt.heads)}});
  support::write_loss_chart(chart_file, "A GPT trained on " + text.name,
                            {history.training, history.validation});

  const std::string sample = vocabulary.decode(generate(model, prompt, config, rngs));
  std::cout << std::format("\nsample:\n{}\n\n", support::printable(sample));
  std::cout << std::format("val_loss {:.4f} over all {} validation bytes\n", val_loss, validation_ids.size());
  std::cout << std::format("compiled in {:.3f} s, trained at {:.0f} tokens/s\n", history.compile_seconds,
                           history.tokens_per_second);
  std::cout << std::format("wrote {}, {} and {}\n", weights_file, history.metrics_file, chart_file);

  return {{"params", count_params(model)},
          {"steps", example.steps()},
          {"train_loss", history.last_loss},
          {"val_loss", val_loss},
          {"compile_s", history.compile_seconds},
          {"tokens_per_s", history.tokens_per_second},
          {"sample", sample},
          {"weights", weights_file},
          {"metrics", history.metrics_file},
          {"loss_curve", chart_file}};
}

}  // namespace

int main(int argc, char** argv) {
  Config config;
  support::Example example("transformer", "Trains a small byte-level GPT on a text, then samples from it.",
                           /*default_steps=*/2000);
  example.allow_ranks();
  support::CommandLine& flags = example.flags();
  support::add_gpt_flags(flags, config.gpt);
  flags.one_of("--optimizer", config.optimizer, support::optimizer_names(), "Optimizer");
  flags.real("--learning-rate", config.learning_rate,
             "Peak learning rate (default: one that suits the optimizer)");
  flags.text("--prompt", config.prompt, "Start of the sample (default: the text's first byte)");
  flags.integer("--sample-bytes", config.sample_bytes, "Bytes to generate", {.low = 0});
  flags.real("--temperature", config.temperature, "Randomness of the sample; 0 takes the likeliest byte");
  return example.run(argc, argv, [&] { return run(example, config); });
}
