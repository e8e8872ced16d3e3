#pragma once

#include <weft/core/ops.h>
#include <weft/nn/attention.h>
#include <weft/nn/dropout.h>
#include <weft/nn/embedding.h>
#include <weft/nn/linear.h>
#include <weft/nn/normalization.h>

#include <optional>
#include <string>
#include <vector>

#include "support/command_line.h"

// A small GPT that predicts the next byte of a text.
//
// A model is a struct. Weft finds its parameters by itself and names them after the fields that lead to
// them, such as blocks.2.attention.query.weight.
namespace support {

/// The defaults are nanoGPT's recipe for a CPU.
struct GptConfig {
  std::optional<std::string> text_file;
  int64_t layers = 4;
  int64_t heads = 4;
  int64_t width = 128;
  int64_t context = 64;
  double dropout = 0;
  int64_t batch = 12;
};

/// A flag for each field of `config`.
void add_gpt_flags(CommandLine& flags, GptConfig& config);

struct FeedForward {
  weft::nn::Linear up;
  weft::nn::Linear down;

  weft::Tensor operator()(const weft::Tensor& x) const { return down(gelu(up(x))); }
};

struct Block {
  weft::nn::LayerNorm attention_norm;
  weft::nn::MultiHeadAttention attention;
  weft::nn::LayerNorm feed_forward_norm;
  FeedForward feed_forward;
  weft::nn::Dropout dropout;

  weft::Tensor operator()(weft::Tensor x) const {  // [batch, length, width]
    x += dropout(attention(attention_norm(x)));
    x += dropout(feed_forward(feed_forward_norm(x)));
    return x;
  }
};

struct Gpt {
  weft::nn::Embedding tokens;
  weft::nn::Embedding positions;
  std::vector<Block> blocks;
  weft::nn::LayerNorm norm;

  /// From ids [batch, length] to a score for each id that might come next, [batch, length, vocabulary].
  weft::Tensor operator()(const weft::Tensor& ids) const {
    weft::Tensor x = tokens(ids) + positions(weft::arange(ids.shape(1)));
    for (const Block& block : blocks) x = block(x);
    return tokens.logits(norm(x));
  }
};

Gpt make_gpt(const GptConfig& config, int64_t vocabulary_size, const weft::Rngs& rngs);

}  // namespace support
