#include <vector>

#include "transformer.h"

namespace bench {
namespace {

using namespace weft;

constexpr TransformerSizes kBert{.layers = 12,
                                 .width = 768,
                                 .heads = 12,
                                 .hidden = 3072,
                                 .vocabulary = 30522,
                                 .positions = 512,
                                 .batch = 8,
                                 .tokens = 128};
constexpr int64_t kLargeBatch = 64;
constexpr nn::LayerNormOptions kNorm{.eps = 1e-12};
constexpr int64_t kSegments = 2;
constexpr int64_t kClasses = 2;

struct BertBlock {
  nn::MultiHeadAttention attention;
  nn::LayerNorm attention_norm;
  FeedForward feed_forward;
  nn::LayerNorm feed_forward_norm;

  Tensor operator()(Tensor x) const {
    x = attention_norm(x + attention(x));
    return feed_forward_norm(x + feed_forward(x));
  }
};

struct Bert {
  nn::Embedding tokens;
  nn::Embedding positions;
  nn::Embedding segments;
  nn::LayerNorm norm;
  std::vector<BertBlock> blocks;
  nn::Linear pooler;
  nn::Linear head;

  Tensor operator()(const Tensor& ids, const Tensor& segment_ids, const Tensor& labels) const {
    Tensor x =
        norm(tokens(ids) + positions.weight.value()[Slice{.stop = ids.shape(1)}] + segments(segment_ids));
    for (const BertBlock& block : blocks) x = block(x);
    return nn::cross_entropy(head(tanh(pooler(x[{Slice{}, 0}]))), labels);
  }
};

Bert make_bert(const TransformerSizes& sizes, int64_t layers, const Rngs& rngs) {
  const int64_t width = sizes.width;
  Bert model{.tokens = make_embedding(sizes.vocabulary, sizes, rngs),
             .positions = make_embedding(sizes.positions, sizes, rngs),
             .segments = make_embedding(kSegments, sizes, rngs),
             .norm = {width, kNorm},
             .pooler = {width, width, rngs},
             .head = {width, kClasses, rngs}};
  for (int64_t layer = 0; layer < layers; ++layer) {
    model.blocks.push_back({.attention = {width, sizes.heads, rngs},
                            .attention_norm = {width, kNorm},
                            .feed_forward = make_feed_forward(sizes, gelu, rngs),
                            .feed_forward_norm = {width, kNorm}});
  }
  return model;
}

}  // namespace

support::Figures run_bert(const Settings& settings) {
  const Rngs rngs(0);
  TransformerSizes sizes = kBert;
  if (settings.large) sizes.batch = kLargeBatch;
  Bert model = make_bert(sizes, settings.layers.value_or(sizes.layers), rngs);
  const Tensor ids = random_ids(sizes, rngs);
  const Tensor labels = remainder(arange(sizes.batch), kClasses);
  return time_transformer(settings.budget, model, ids, zeros_like(ids), labels);
}

}  // namespace bench
