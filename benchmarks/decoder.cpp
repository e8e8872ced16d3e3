#include <vector>

#include "transformer.h"

namespace bench {
namespace {

using namespace weft;

constexpr TransformerSizes kDeep{.layers = 48,
                                 .width = 32,
                                 .heads = 4,
                                 .hidden = 128,
                                 .vocabulary = 256,
                                 .positions = 16,
                                 .batch = 2,
                                 .tokens = 16};

constexpr TransformerSizes kGpt{.layers = 6,
                                .width = 384,
                                .heads = 6,
                                .hidden = 1536,
                                .vocabulary = 256,
                                .positions = 256,
                                .batch = 8,
                                .tokens = 256};

/// GPT-2's attention: one projection gives the queries, keys and values.
struct CausalAttention {
  nn::Linear query_key_value;
  nn::Linear output;
  int64_t heads;

  Tensor operator()(const Tensor& x) const {
    std::vector<Tensor> parts = split(query_key_value(x), 3, -1);
    for (Tensor& part : parts) part = unflatten(part, -1, {heads, -1});
    return output(flatten(attention(parts[0], parts[1], parts[2], {.causal = true}), -2));
  }
};

struct DecoderBlock {
  nn::LayerNorm attention_norm;
  CausalAttention attention;
  nn::LayerNorm feed_forward_norm;
  FeedForward feed_forward;

  Tensor operator()(Tensor x) const {
    x += attention(attention_norm(x));
    return x + feed_forward(feed_forward_norm(x));
  }
};

struct Decoder {
  nn::Embedding tokens;
  nn::Embedding positions;
  std::vector<DecoderBlock> blocks;
  nn::LayerNorm norm;

  Tensor operator()(const Tensor& ids, const Tensor& targets) const {
    Tensor x = tokens(ids) + positions.weight.value()[Slice{.stop = ids.shape(1)}];
    for (const DecoderBlock& block : blocks) x = block(x);
    return nn::cross_entropy(tokens.logits(norm(x)), targets);
  }
};

support::Figures run_decoder(const TransformerSizes& sizes, const Settings& settings) {
  const Rngs rngs(0);
  const int64_t width = sizes.width;
  Decoder model{.tokens = make_embedding(sizes.vocabulary, sizes, rngs),
                .positions = make_embedding(sizes.positions, sizes, rngs),
                .norm = {width}};
  for (int64_t layer = 0; layer < settings.layers.value_or(sizes.layers); ++layer) {
    model.blocks.push_back({
        .attention_norm = {width},
        .attention = {.query_key_value = {width, 3 * width, rngs},
                      .output = {width, width, rngs},
                      .heads = sizes.heads},
        .feed_forward_norm = {width},
        .feed_forward = make_feed_forward(sizes, gelu_tanh, rngs),
    });
  }
  const Tensor ids = random_ids(sizes, rngs);
  const Tensor targets = random_ids(sizes, rngs);
  return time_transformer(settings.budget, model, ids, targets);
}

}  // namespace

support::Figures run_deep(const Settings& settings) { return run_decoder(kDeep, settings); }

support::Figures run_gpt(const Settings& settings) { return run_decoder(kGpt, settings); }

}  // namespace bench
