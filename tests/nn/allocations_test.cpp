#include <weft/core/host_memory.h>
#include <weft/weft.h>

#include <gtest/gtest.h>

#include <vector>

#include "nn/counting_new.h"

namespace weft::test {
namespace {

constexpr int64_t kVocabulary = 32;
constexpr int64_t kWidth = 16;

struct Block {
  nn::LayerNorm attention_norm;
  nn::MultiHeadAttention attention;
  nn::LayerNorm up_norm;
  nn::Linear up;
  nn::Linear down;
  nn::Dropout dropout;

  Tensor operator()(Tensor x) const {
    x += dropout(attention(attention_norm(x)));
    return x + dropout(down(gelu(up(up_norm(x)))));
  }
};

struct Transformer {
  nn::Embedding tokens;
  std::vector<Block> blocks;

  Tensor operator()(const Tensor& ids) const {
    Tensor x = tokens(ids);
    for (const Block& block : blocks) x = block(x);
    return tokens.logits(x);
  }
};

struct Allocations {
  int64_t heap;
  int64_t tensor_blocks;
};

Allocations steady_state_allocations(int64_t layers) {
  const Rngs rngs(0);
  Transformer model{.tokens = {kVocabulary, kWidth, rngs}};
  while (std::ssize(model.blocks) < layers) {
    model.blocks.push_back({.attention_norm = {kWidth},
                            .attention = {kWidth, 2, rngs, {.causal = true}},
                            .up_norm = {kWidth},
                            .up = {kWidth, 4 * kWidth, rngs},
                            .down = {4 * kWidth, kWidth, rngs},
                            .dropout = {0.1, rngs}});
  }
  Optimizer optimizer(model, optim::adamw({.learning_rate = 1e-3}));
  const Tensor ids = random::randint(rngs(), {2, 8}, 0, kVocabulary);
  const auto step = jit([](Transformer& trained, Optimizer& updater, const Tensor& batch) {
    auto [loss, grads] = value_and_grad(trained, [&] { return nn::cross_entropy(trained(batch), batch); });
    updater.update(trained, grads);
    return loss;
  });
  for (int warm_up = 0; warm_up < 3; ++warm_up) step(model, optimizer, ids);

  // In this order, because asking for the pool's count makes the pool where nothing else has.
  const int64_t blocks_before = detail::host_system_allocations();
  const int64_t heap_before = heap_allocations();
  step(model, optimizer, ids);
  return {heap_allocations() - heap_before, detail::host_system_allocations() - blocks_before};
}

TEST(Allocations, AreCountedInsideTheLibrary) {
  const int64_t before = heap_allocations();

  EXPECT_TRUE(zeros({3}).defined());
  EXPECT_GT(heap_allocations(), before);
}

TEST(Allocations, OfASteadyTrainingStepDoNotGrowWithTheModel) {
  // A worker sets up its scratch memory when it first gets a task, which could be in any call.
  set_thread_count(1);

  const Allocations shallow = steady_state_allocations(2);
  const Allocations deep = steady_state_allocations(48);

  EXPECT_EQ(deep.heap, shallow.heap);
  EXPECT_EQ(shallow.tensor_blocks, 0);
  EXPECT_EQ(deep.tensor_blocks, 0);
}

}  // namespace
}  // namespace weft::test
