#include <vector>

#include "nn/pytorch_case.h"

// Both at once, as a user might write them: no name may become ambiguous.
using namespace weft;
using namespace weft::nn;

namespace {

using test::MatchesPyTorch;

constexpr int64_t kVocabulary = 11;
constexpr int64_t kPositions = 8;
constexpr int64_t kWidth = 12;

struct Block {
  LayerNorm attention_norm;
  MultiHeadAttention attention;
  LayerNorm up_norm;
  Linear up;
  Linear down;

  Tensor operator()(Tensor x) const {
    x += attention(attention_norm(x));
    return x + down(gelu(up(up_norm(x))));
  }
};

struct Gpt {
  Embedding tokens;
  Embedding positions;
  std::vector<Block> blocks;
  LayerNorm norm;

  Tensor operator()(const Tensor& ids) const {
    Tensor x = tokens(ids) + positions(arange(ids.shape(1)));
    for (const Block& block : blocks) x = block(x);
    return tokens.logits(norm(x));
  }
};

TEST_P(MatchesPyTorch, GptLossAndEveryGradient) {
  const Rngs rngs(0);
  Gpt model{.tokens = {kVocabulary, kWidth, rngs}, .positions = {kPositions, kWidth, rngs}, .norm = {kWidth}};
  for (int layer = 0; layer < 2; ++layer) {
    model.blocks.push_back({.attention_norm = {kWidth},
                            .attention = {kWidth, 3, rngs, {.causal = true}},
                            .up_norm = {kWidth},
                            .up = {kWidth, 2 * kWidth, rngs},
                            .down = {2 * kWidth, kWidth, rngs}});
  }

  check_model("gpt", model, [&](const State& inputs) {
    return cross_entropy(model(inputs.at("ids")), inputs.at("targets"));
  });
}

}  // namespace
