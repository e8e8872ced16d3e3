#pragma once

#include <weft/weft.h>

#include <algorithm>

#include "training.h"
#include "workloads.h"

// What the decoders and BERT have in common.
namespace bench {

struct TransformerSizes {
  int64_t layers;
  int64_t width;
  int64_t heads;
  int64_t hidden;
  int64_t vocabulary;
  int64_t positions;
  int64_t batch;
  int64_t tokens;
};

/// `sizes`, but for those that `settings` replaces. The hidden layers grow with the width.
inline TransformerSizes resized(const TransformerSizes& sizes, const Settings& settings) {
  const int64_t width = settings.width.value_or(sizes.width);
  const int64_t heads = settings.heads.value_or(sizes.heads);
  const int64_t tokens = settings.tokens.value_or(sizes.tokens);
  if (width % heads != 0)
    weft::fail("cannot divide a width of ", width, " among ", heads, " heads; give --heads that divides it");
  return {.layers = settings.layers.value_or(sizes.layers),
          .width = width,
          .heads = heads,
          .hidden = sizes.hidden / sizes.width * width,
          .vocabulary = sizes.vocabulary,
          .positions = std::max(sizes.positions, tokens),
          .batch = settings.batch.value_or(sizes.batch),
          .tokens = tokens};
}

struct FeedForward {
  weft::nn::Linear up;
  weft::nn::Linear down;
  weft::Tensor (*activation)(const weft::Tensor&);

  weft::Tensor operator()(const weft::Tensor& x) const { return down(activation(up(x))); }
};

inline FeedForward make_feed_forward(const TransformerSizes& sizes,
                                     decltype(FeedForward::activation) activation, const weft::Rngs& rngs) {
  return {.up = {sizes.width, sizes.hidden, rngs},
          .down = {sizes.hidden, sizes.width, rngs},
          .activation = activation};
}

inline weft::nn::Embedding make_embedding(int64_t count, const TransformerSizes& sizes,
                                          const weft::Rngs& rngs) {
  return {count, sizes.width, rngs, {.weight_init = weft::nn::init::normal(0.02)}};
}

/// [batch, tokens], uniform over the vocabulary.
inline weft::Tensor random_ids(const TransformerSizes& sizes, const weft::Rngs& rngs) {
  return weft::random::randint(rngs(), {sizes.batch, sizes.tokens}, 0, sizes.vocabulary);
}

/// It decays every parameter.
inline weft::optim::Transformation transformer_adamw() {
  return weft::optim::adamw({.learning_rate = 1e-4,
                             .b1 = 0.9,
                             .b2 = 0.999,
                             .eps = 1e-8,
                             .weight_decay = 0.01,
                             .decay_vectors = true});
}

/// On several ranks it trains rank 0's model, and each has a whole batch of its own.
template <class Model, class... Batch>
support::Figures time_transformer(const Settings& settings, Model& model, const Batch&... batch) {
  using namespace weft;
  const distributed::Group group = distributed::world();
  distributed::broadcast(model, group);
  const optim::Transformation adamw = transformer_adamw();
  Optimizer optimizer(
      model, optim::chain(optim::average_gradients(group), settings.sharded ? optim::sharded(adamw) : adamw));
  const Tensor bytes = all_gather(full({}, summary(optimizer).bytes, DType::i64), group);
  return support::Figures{{"layers", std::ssize(model.blocks)},
                          {"optimizer_mb", mebibytes(max(bytes).item<int64_t>())},
                          {"optimizer_mb_min", mebibytes(min(bytes).item<int64_t>())}} +
         time_training(settings.budget, model, std::move(optimizer), batch...);
}

}  // namespace bench
