#include "support/byte_gpt.h"

#include <cmath>

namespace support {

using namespace weft;

void add_gpt_flags(CommandLine& flags, GptConfig& config) {
  constexpr Range<int64_t> kSizes{1, 1'000'000};
  flags.path("--text", "FILE", config.text_file, "Text to learn (default: Weft's docs and sources)");
  flags.integer("--layers", config.layers, "Transformer blocks", kSizes);
  flags.integer("--heads", config.heads, "Attention heads; must divide the width", kSizes);
  flags.integer("--width", config.width, "Features per position", kSizes);
  flags.integer("--context", config.context, "Bytes that the model sees at once", kSizes);
  flags.real("--dropout", config.dropout, "Dropout rate", {0, 1});
  flags.integer("--batch", config.batch, "Windows of text per step", kSizes);
}

Gpt make_gpt(const GptConfig& config, int64_t vocabulary_size, const Rngs& rngs) {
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

}  // namespace support
