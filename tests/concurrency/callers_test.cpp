// Several of a user's threads in Weft at once.

#include <weft/core/tensor_impl.h>
#include <weft/models/unet.h>
#include <weft/weft.h>

#include <array>
#include <atomic>
#include <future>
#include <latch>
#include <thread>
#include <vector>

#include "core/execution.h"

namespace weft::test {
namespace {

constexpr int kCallers = 8;

using Work = detail::FunctionRef<TensorList(int caller)>;
using Results = std::array<TensorList, kCallers>;

/// Starts all callers at the same moment, with helpers of Weft's own for them to compete for.
Results run_together(Work work) {
  const ScopedThreadCount threads(3);
  std::latch ready(kCallers);
  std::array<std::future<TensorList>, kCallers> running;
  for (int caller = 0; caller < kCallers; ++caller) {
    running[caller] = std::async(std::launch::async, [&, caller] {
      ready.arrive_and_wait();
      return work(caller);
    });
  }
  Results results;
  for (int caller = 0; caller < kCallers; ++caller) results[caller] = running[caller].get();
  return results;
}

/// To be called after the race, which should find the caches empty.
void expect_same_on_one_thread(const Results& results, Work work) {
  const ScopedThreadCount threads(1);
  for (int caller = 0; caller < kCallers; ++caller) {
    const TensorList expected = work(caller);
    ASSERT_EQ(results[caller].size(), expected.size());
    for (size_t i = 0; i < expected.size(); ++i) {
      EXPECT_THAT(isfinite(sum(expected[i])), HasValues({1}));  // NaN would match NaN
      EXPECT_THAT(results[caller][i], IsExactly(expected[i])) << "caller " << caller << ", result " << i;
    }
  }
}

constexpr int64_t kVocabulary = 50;
constexpr int64_t kPositions = 80;

struct Block {
  nn::LayerNorm attention_norm;
  nn::MultiHeadAttention attention;
  nn::LayerNorm up_norm;
  nn::Linear up;
  nn::Linear down;
  nn::Dropout dropout;

  Tensor operator()(Tensor x) const {
    x += attention(attention_norm(x));
    return x + dropout(down(gelu(up(up_norm(x)))));
  }
};

struct Gpt {
  nn::Embedding tokens;
  nn::Embedding positions;
  std::vector<Block> blocks;

  Tensor operator()(const Tensor& ids) const {
    Tensor x = tokens(ids) + positions(arange(ids.shape(1)));
    for (const Block& block : blocks) x = block(x);
    return tokens.logits(x);
  }
};

Gpt make_gpt(const Rngs& rngs) {
  constexpr int64_t kWidth = 48;
  Gpt model{.tokens = {kVocabulary, kWidth, rngs}, .positions = {kPositions, kWidth, rngs}};
  for (int layer = 0; layer < 2; ++layer) {
    model.blocks.push_back({.attention_norm = {kWidth},
                            .attention = {kWidth, 4, rngs, {.causal = true}},
                            .up_norm = {kWidth},
                            .up = {kWidth, 4 * kWidth, rngs},
                            .down = {4 * kWidth, kWidth, rngs},
                            .dropout = {0.1, rngs}});
  }
  return model;
}

constexpr int kShapes = 5;

/// Every caller has data of its own. All begin with the first shape, and then go their own ways.
TensorList infer(int caller, detail::FunctionRef<Tensor(const Tensor& key, int shape)> call) {
  const Rngs rngs(caller);
  TensorList results;
  for (int turn = 0; turn < kShapes; ++turn)
    results.push_back(call(rngs(), turn * (1 + caller % (kShapes - 1)) % kShapes));
  return results;
}

template <class Forward>
auto on_sentences(const Forward& forward) {
  return [&](int caller) {
    return infer(caller, [&](const Tensor& key, int shape) {
      return forward(random::randint(key, {1 + shape % 2, kPositions - 19 * shape}, 0, kVocabulary));
    });
  };
}

TEST(EightCallers, OfOneTransformerGetTheSingleThreadedResults) {
  const Gpt model = make_gpt(Rngs(0));
  set_mode(model, Mode::eval);
  const auto forward = [&](const Tensor& ids) { return model(ids); };
  const auto shared = jit(forward, {.on_retrace = OnRetrace::allow});
  const auto alone = jit(forward, {.on_retrace = OnRetrace::allow});
  // This one drops executables that other callers are still running.
  const auto forgetful = jit(forward, {.cache_size = 1, .on_retrace = OnRetrace::allow});

  const Results from_shared = run_together(on_sentences(shared));
  const Results from_forgetful = run_together(on_sentences(forgetful));

  expect_same_on_one_thread(from_shared, on_sentences(alone));
  expect_same_on_one_thread(from_forgetful, on_sentences(alone));
  EXPECT_EQ(shared.stats().traces, kShapes);
}

TEST(EightCallers, OfOneUNetGetTheSingleThreadedResults) {
  // These widths take oneDNN's kernels for some layers, and Weft's own for others.
  const models::UNet model({.in_channels = 3, .base_width = 16, .depth = 1}, Rngs(0));
  set_mode(model, Mode::eval);
  const auto forward = [](const models::UNet& network, const Tensor& images) { return network(images); };
  const auto shared = jit(forward, {.on_retrace = OnRetrace::allow});
  const auto alone = jit(forward, {.on_retrace = OnRetrace::allow});
  const auto on_images = [&](const auto& compiled) {
    return [&](int caller) {
      return infer(caller, [&](const Tensor& key, int shape) {
        return compiled(model, random::normal(key, {1 + shape % 2, 24 - 3 * shape, 17 + shape, 3}));
      });
    };
  };

  expect_same_on_one_thread(run_together(on_images(shared)), on_images(alone));
  EXPECT_EQ(shared.stats().traces, kShapes);
}

TEST(EightCallers, TrainModelsOfTheirOwnWithOneStep) {
  const auto step = jit([](Gpt& model, Optimizer& optimizer, const Tensor& ids) {
    auto [loss, grads] = value_and_grad(model, [&] { return nn::cross_entropy(model(ids), ids); });
    optimizer.update(model, grads);
    return loss;
  });
  const auto train = [&](int caller) {
    const Rngs rngs(caller);
    Gpt model = make_gpt(rngs);
    Optimizer optimizer(model, optim::adamw());
    TensorList losses(3);
    for (Tensor& loss : losses)
      loss = step(model, optimizer, random::randint(rngs(), {2, 40}, 0, kVocabulary));
    return losses;
  };

  expect_same_on_one_thread(run_together(train), train);
}

TEST(EightCallers, ComputeEagerlyOnATensorThatTheyShare) {
  const Tensor shared = random::normal(random::key(0), {2, 100, 100});
  const auto compute = [&](int caller) {
    const Tensor x = shared + caller * eye(100);
    const auto total = [](const Tensor& v) { return sum(softmax(matmul(v, v)) * v); };
    return TensorList{linalg::qr(x).r, linalg::eigh(linalg::gram(x)).eigenvalues, grad(total)(x)};
  };

  expect_same_on_one_thread(run_together(compute), compute);
}

TEST(EightCallers, ShareOneTraceAndTheVariablesThatTheyOnlyRead) {
  const Param w(2 * eye(16));
  const auto f =
      jit([&](const Param& own) { own.assign(matmul(matmul(own.value(), w.value()), w.value()) / 4 + 1); });

  const Results results = run_together([&](int caller) {
    const Param own(full({16, 16}, 1000.0 * caller));
    for (int call = 0; call < 200; ++call) f(own);
    return TensorList{own.value()};
  });

  for (int i = 0; i < kCallers; ++i) EXPECT_THAT(results[i][0], IsExactly(full({16, 16}, 1000.0 * i + 200)));
  EXPECT_EQ(f.stats().traces, 1);
}

TEST(Snapshot, MayBeReadAndDroppedByAnotherThreadBetweenUpdates) {
  // Loops over f64 are interpreted, so ThreadSanitizer sees them write.
  const Param w(zeros({4}, DType::f64));
  const auto increment = jit([&] { w.assign(w.value() + 1); });
  increment();
  const void* address = detail::data_of("test", w.value());
  std::atomic<bool> is_dropped = false;

  auto read = std::async(std::launch::async, [&, snapshot = w.value()]() mutable {
    std::vector<double> values = snapshot.to_vector<double>();
    snapshot = {};
    is_dropped.store(true, std::memory_order_relaxed);  // orders nothing: that is for Weft to do
    return values;
  });
  while (!is_dropped.load(std::memory_order_relaxed)) std::this_thread::yield();
  increment();

  EXPECT_THAT(read.get(), testing::Each(1));
  EXPECT_THAT(w.value(), HasValues({2, 2, 2, 2}));
  EXPECT_EQ(detail::data_of("test", w.value()), address);
}

}  // namespace
}  // namespace weft::test
