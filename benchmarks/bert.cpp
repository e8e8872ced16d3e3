#include <weft/optim/soap.h>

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
constexpr int64_t kSoapFrequency = 5;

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

Bert make_bert(const TransformerSizes& sizes, const Rngs& rngs) {
  const int64_t width = sizes.width;
  Bert model{.tokens = make_embedding(sizes.vocabulary, sizes, rngs),
             .positions = make_embedding(sizes.positions, sizes, rngs),
             .segments = make_embedding(kSegments, sizes, rngs),
             .norm = {width, kNorm},
             .pooler = {width, width, rngs},
             .head = {width, kClasses, rngs}};
  for (int64_t layer = 0; layer < sizes.layers; ++layer) {
    model.blocks.push_back({.attention = {width, sizes.heads, rngs},
                            .attention_norm = {width, kNorm},
                            .feed_forward = make_feed_forward(sizes, gelu, rngs),
                            .feed_forward_norm = {width, kNorm}});
  }
  return model;
}

Tensor alternating_labels(const TransformerSizes& sizes) { return remainder(arange(sizes.batch), kClasses); }

Optimizer make_soap(const Bert& model) {
  return {model, optim::soap({.learning_rate = 1e-4,
                              .b1 = 0.9,
                              .b2 = 0.999,
                              .eps = 1e-8,
                              .weight_decay = 0.01,
                              .precondition_frequency = kSoapFrequency})};
}

/// Step 0 takes the eigendecompositions, and every fifth after it refreshes them. There is no time limit,
/// which could end the run before a refresh.
support::Figures time_soap_steps(int64_t steps, const std::function<double()>& step) {
  double first_loss = 0;
  double last_loss = 0;
  const double first_seconds = timed([&] { first_loss = step(); });
  std::vector<double> all;
  std::vector<double> plain;
  std::vector<double> refreshing;
  for (int64_t t = 1; t <= steps; ++t) {
    all.push_back(timed([&] { last_loss = step(); }));
    (t % kSoapFrequency == 0 ? refreshing : plain).push_back(all.back());
  }
  support::Figures figures =
      step_figures(first_seconds, all) + support::Figures{{"loss_first", first_loss},
                                                          {"loss_last", last_loss},
                                                          {"plain_step_ms", milliseconds(median(plain))}};
  if (!refreshing.empty()) figures.emplace_back("refresh_step_ms", milliseconds(median(refreshing)));
  return figures;
}

}  // namespace

support::Figures run_bert(const Settings& settings) {
  const Rngs rngs(distributed::world().rank());
  TransformerSizes sizes = kBert;
  if (settings.large) sizes.batch = kLargeBatch;
  sizes = resized(sizes, settings);
  Bert model = make_bert(sizes, rngs);
  const Tensor ids = random_ids(sizes, rngs);
  return time_transformer(settings, model, ids, zeros_like(ids), alternating_labels(sizes));
}

support::Figures run_bert_soap(const Settings& settings) {
  TransformerSizes sizes = kBert;
  sizes.batch = settings.large ? kLargeBatch : 5;
  if (!settings.large) sizes.tokens = 8;
  sizes = resized(sizes, settings);
  const Rngs rngs(0);
  const Tensor ids = random_ids(sizes, rngs);
  const Tensor segment_ids = zeros_like(ids);
  const Tensor labels = alternating_labels(sizes);
  // Compiling needs only shapes, and the optimizer's state takes gigabytes.
  const auto build = [&](const auto& make) { return settings.compile_only ? abstract(make) : make(); };
  Bert model = build([&] { return make_bert(sizes, rngs); });
  Optimizer optimizer = build([&] { return make_soap(model); });
  const support::Figures size{{"layers", std::ssize(model.blocks)}, {"params", count_params(model)}};

  const auto step = jit(TrainingStep{});
  if (settings.compile_only) {
    std::optional<Compiled> compiled;
    const double seconds =
        timed([&] { compiled = step.trace(model, optimizer, ids, segment_ids, labels).lower().compile(); });
    return size + support::Figures{{"compile_s", seconds},
                                   {"kernels", compiled->kernels()},
                                   {"arena_mb", mebibytes(compiled->arena_bytes())}};
  }
  const support::Figures steps = time_soap_steps(
      settings.budget.steps, [&] { return step(model, optimizer, ids, segment_ids, labels).item<double>(); });
  return size + compile_figures(step.stats()) + steps;
}

}  // namespace bench
