// A small GPT that learns to continue a text, one byte at a time.
//
//     ./run transformer                     trains on Weft's own docs and sources
//     ./run transformer --text book.txt     trains on a file of yours
//
// The defaults are nanoGPT's recipe for a CPU, except that the blocks' first weights scale with the width.

#include <weft/weft.h>

#include <algorithm>
#include <cmath>
#include <format>
#include <iostream>
#include <optional>
#include <string>
#include <vector>

#include "support/example.h"
#include "support/loss_curve.h"
#include "support/stopwatch.h"
#include "support/text_file.h"
#include "support/unicode.h"
#include "support/vocabulary.h"

using namespace weft;

namespace {

struct Config {
  std::optional<std::string> text_file;

  int64_t layers = 4;
  int64_t heads = 4;
  int64_t width = 128;
  int64_t context = 64;
  double dropout = 0;

  int64_t batch = 12;
  double learning_rate = 1e-3;

  std::string prompt;
  int64_t sample_bytes = 400;
  double temperature = 0.8;
};

// The model -------------------------------------------------------------------------------------------
//
// A model is a struct. Weft finds its parameters by itself and names them after the fields that lead to
// them, such as blocks.2.attention.query.weight.

struct FeedForward {
  nn::Linear up;
  nn::Linear down;

  Tensor operator()(const Tensor& x) const { return down(gelu(up(x))); }
};

struct Block {
  nn::LayerNorm attention_norm;
  nn::MultiHeadAttention attention;
  nn::LayerNorm feed_forward_norm;
  FeedForward feed_forward;
  nn::Dropout dropout;

  Tensor operator()(Tensor x) const {  // [batch, length, width]
    x += dropout(attention(attention_norm(x)));
    x += dropout(feed_forward(feed_forward_norm(x)));
    return x;
  }
};

struct Gpt {
  nn::Embedding tokens;
  nn::Embedding positions;
  std::vector<Block> blocks;
  nn::LayerNorm norm;

  /// From ids [batch, length] to a score for each id that might come next, [batch, length, vocabulary].
  Tensor operator()(const Tensor& ids) const {
    Tensor x = tokens(ids) + positions(arange(ids.shape(1)));
    for (const Block& block : blocks) x = block(x);
    return tokens.logits(norm(x));
  }
};

Gpt make_gpt(const Config& config, int64_t vocabulary_size, const Rngs& rngs) {
  const int64_t width = config.width;
  const nn::Initializer small = nn::init::normal(0.02);
  // A projection with this spread keeps the size of its input. nanoGPT uses 0.02 here too, GPT-2's value
  // for a width of 768, with which a narrow model learns more slowly.
  const double stddev = 1 / std::sqrt(width);
  const nn::Initializer normal = nn::init::normal(stddev);
  // Each block adds two outputs to x. They start smaller in a deeper model, so that their sum does not grow.
  const nn::Initializer residual = nn::init::normal(stddev / std::sqrt(2 * config.layers));

  Gpt model{.tokens = {vocabulary_size, width, rngs, {.weight_init = small}},
            .positions = {config.context, width, rngs, {.weight_init = small}},
            .norm = {width, {.bias = false}}};
  for (int64_t layer = 0; layer < config.layers; ++layer) {
    model.blocks.push_back({
        .attention_norm = {width, {.bias = false}},
        .attention = {width,
                      config.heads,
                      rngs,
                      {.causal = true, .bias = false, .weight_init = normal, .output_init = residual}},
        .feed_forward_norm = {width, {.bias = false}},
        .feed_forward = {.up = {width, 4 * width, rngs, {.bias = false, .weight_init = normal}},
                         .down = {4 * width, width, rngs, {.bias = false, .weight_init = residual}}},
        .dropout = {config.dropout, rngs},
    });
  }
  return model;
}

// Measuring -------------------------------------------------------------------------------------------

/// The loss per byte, in nats, of predicting each byte of `ids` after the first from those before it in its
/// window. Given `most_batches`, it is an estimate from that many batches, evenly spread.
double measure_loss(const Gpt& model, const Tensor& ids, const Config& config,
                    std::optional<int64_t> most_batches = {}) {
  const ScopedMode without_dropout(model, Mode::eval);

  // Padding gives the last batch the shape of the others. The loss passes over targets of kPadding.
  constexpr int64_t kPadding = -1;
  const int64_t predictions = ids.size() - 1;
  const int64_t batch_size = config.batch * config.context;
  const int64_t batches = (predictions + batch_size - 1) / batch_size;
  const auto in_batches = [&](const Tensor& row, int64_t filler) {
    return reshape(pad(row, {{0, batches * batch_size - predictions}}, filler),
                   {batches, config.batch, config.context});
  };
  const Tensor inputs = in_batches(ids[Slice{.stop = -1}], 0);
  const Tensor targets = in_batches(ids[Slice{.start = 1}], kPadding);

  const auto score = jit([&](const Tensor& x, const Tensor& y) {
    return std::pair(
        nn::cross_entropy(model(x), y, {.ignore_index = kPadding, .reduction = nn::Reduction::sum}),
        sum(y != kPadding));
  });
  const int64_t scored_batches = std::min(batches, most_batches.value_or(batches));
  double total_loss = 0;
  double total_count = 0;
  for (int64_t i = 0; i < scored_batches; ++i) {
    const int64_t batch = i * batches / scored_batches;
    const auto [loss, count] = score(inputs[batch], targets[batch]);
    total_loss += loss.item<double>();
    total_count += count.item<double>();
  }
  return total_loss / total_count;
}

// Training --------------------------------------------------------------------------------------------

struct Batch {
  Tensor inputs;   // [batch, context]
  Tensor targets;  // the byte that follows each input
};

Batch random_batch(const Tensor& key, const Tensor& ids, const Config& config) {
  const Tensor starts = random::randint(key, {config.batch, 1}, 0, ids.size() - config.context, DType::i64);
  const Tensor places = starts + arange(config.context);
  return {.inputs = ids[places], .targets = ids[places + 1]};
}

Optimizer make_optimizer(const Gpt& model, const Config& config, int64_t steps) {
  const auto schedule = optim::warmup_cosine({.peak = config.learning_rate,
                                              .warmup_steps = std::min<int64_t>(100, steps / 20),
                                              .total_steps = steps,
                                              .end = config.learning_rate / 10});
  return Optimizer(model,
                   optim::chain(optim::clip_by_global_norm(1.0), optim::adamw({.learning_rate = schedule,
                                                                               .b1 = 0.9,
                                                                               .b2 = 0.99,
                                                                               .weight_decay = 0.1,
                                                                               .decay_vectors = false})));
}

struct History {
  support::LossCurve training{"training"};
  support::LossCurve validation{"validation (estimate)"};
  double compile_seconds = 0;
  double tokens_per_second = 0;
};

History train(Gpt& model, const Tensor& training_ids, const Tensor& validation_ids, const Config& config,
              int64_t steps, const Rngs& rngs) {
  Optimizer optimizer = make_optimizer(model, config, steps);

  // The first call traces this function and compiles all of it, from drawing the batch to the update.
  // Later calls replay the compiled kernels, which change the model and the optimizer in place.
  const auto train_step = jit([&](Gpt& gpt, Optimizer& adamw, const Tensor& ids) {
    const Batch batch = random_batch(rngs(), ids, config);
    auto [loss, grads] =
        value_and_grad(gpt, [&] { return nn::cross_entropy(gpt(batch.inputs), batch.targets); });
    adamw.update(gpt, grads);
    return loss;
  });

  constexpr int64_t kStepsBetweenEstimates = 250;
  constexpr int64_t kBatchesPerEstimate = 20;
  History history;
  double seconds = 0;
  io::Progress progress("training", steps);
  for (int64_t step = 1; step <= steps; ++step) {
    const support::Stopwatch stopwatch;
    const auto loss = train_step(model, optimizer, training_ids).item<double>();
    seconds += stopwatch.seconds();
    if (!std::isfinite(loss)) {
      fail("the loss is ", loss, " at step ", step, "; try a --learning-rate below ", config.learning_rate);
    }

    history.training.points.push_back({step, loss});
    history.compile_seconds = train_step.stats().compile_seconds;
    history.tokens_per_second =
        static_cast<double>(step * config.batch * config.context) / (seconds - history.compile_seconds);
    if (step == 1) progress.print(std::format("compiled the step in {:.3f} s", history.compile_seconds));
    progress.set_status(std::format("loss {:.3f}, {:.0f} tokens/s", loss, history.tokens_per_second));
    progress.advance();

    if (step % kStepsBetweenEstimates == 0 || step == steps) {
      const double estimate = measure_loss(model, validation_ids, config, kBatchesPerEstimate);
      history.validation.points.push_back({step, estimate});
      progress.print(std::format("step {}: validation loss about {:.3f}", step, estimate));
    }
  }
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
    const int64_t length = std::min(std::ssize(ids), config.context);
    std::vector<int32_t> window(ids.end() - length, ids.end());
    window.resize(config.context);
    ids.push_back(next_id(tensor(window, {1, config.context}), full({}, length - 1)).item<int32_t>());
  }
  return ids;
}

// The program -----------------------------------------------------------------------------------------

/// The first nine tenths to train on, and the last to validate on.
std::pair<Tensor, Tensor> split_text(const support::Text& text, const support::ByteVocabulary& vocabulary,
                                     const Config& config) {
  const int64_t size = std::ssize(text.bytes);
  if (size / 10 <= config.context) {
    fail("'", text.name, "' holds ", size, " bytes of text, but a context of ", config.context, " needs ",
         10 * (config.context + 1),
         " so that the last tenth fills a window; give a longer text or a smaller --context");
  }
  const Tensor ids = tensor(vocabulary.encode(text.bytes, text.name));
  return {ids[Slice{.stop = size * 9 / 10}], ids[Slice{.start = size * 9 / 10}]};
}

support::Figures run(const support::Example& example, const Config& config) {
  const support::Text text =
      config.text_file ? support::read_text(*config.text_file) : support::read_project_text();
  const support::ByteVocabulary vocabulary(text.bytes);
  const auto [training_ids, validation_ids] = split_text(text, vocabulary, config);
  const auto prompt =
      vocabulary.encode(config.prompt.empty() ? text.bytes.substr(0, 1) : config.prompt, "--prompt");

  const Rngs rngs(example.seed());
  Gpt model = make_gpt(config, vocabulary.size(), rngs);
  const std::string weights_file = example.output_file("model.safetensors");
  const std::string chart_file = example.output_file("loss.svg");
  std::cout << std::format("text: {}, {} bytes of {} kinds\n", text.name, text.bytes.size(),
                           vocabulary.size());
  std::cout << std::format("model: {} parameters\n", count_params(model));

  const History history = train(model, training_ids, validation_ids, config, example.steps(), rngs);
  io::save_safetensors(weights_file, state(model, of<Param>),
                       {{"vocabulary", vocabulary.to_json()}, {"heads", std::to_string(config.heads)}});
  support::write_loss_chart(chart_file, "A GPT trained on " + text.name,
                            {history.training, history.validation});

  const double val_loss = measure_loss(model, validation_ids, config);
  const std::string sample = vocabulary.decode(generate(model, prompt, config, rngs));
  std::cout << std::format("\nsample:\n{}\n\n", support::printable(sample));
  std::cout << std::format("val_loss {:.4f} over all {} validation bytes\n", val_loss, validation_ids.size());
  std::cout << std::format("compiled in {:.3f} s, trained at {:.0f} tokens/s\n", history.compile_seconds,
                           history.tokens_per_second);
  std::cout << std::format("wrote {} and {}\n", weights_file, chart_file);

  return {{"params", count_params(model)},
          {"steps", example.steps()},
          {"train_loss", history.training.points.back().loss},
          {"val_loss", val_loss},
          {"compile_s", history.compile_seconds},
          {"tokens_per_s", history.tokens_per_second},
          {"sample", sample},
          {"weights", weights_file},
          {"loss_curve", chart_file}};
}

}  // namespace

int main(int argc, char** argv) {
  Config config;
  support::Example example("transformer", "Trains a small byte-level GPT on a text, then samples from it.",
                           /*default_steps=*/2000);
  support::CommandLine& flags = example.flags();
  constexpr support::Range<int64_t> kSizes{1, 1'000'000};
  flags.path("--text", "FILE", config.text_file, "Text to learn (default: Weft's docs and sources)");
  flags.integer("--layers", config.layers, "Transformer blocks", kSizes);
  flags.integer("--heads", config.heads, "Attention heads; must divide the width", kSizes);
  flags.integer("--width", config.width, "Features per position", kSizes);
  flags.integer("--context", config.context, "Bytes that the model sees at once", kSizes);
  flags.real("--dropout", config.dropout, "Dropout rate", {0, 1});
  flags.integer("--batch", config.batch, "Windows of text per step", kSizes);
  flags.real("--learning-rate", config.learning_rate, "Peak learning rate");
  flags.text("--prompt", config.prompt, "Start of the sample (default: the text's first byte)");
  flags.integer("--sample-bytes", config.sample_bytes, "Bytes to generate", {.low = 0});
  flags.real("--temperature", config.temperature, "Randomness of the sample; 0 takes the likeliest byte");
  return example.run(argc, argv, [&] { return run(example, config); });
}
