#include "decoder.h"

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

/// GPT-2 small, with its vocabulary rounded up to a multiple of 64.
constexpr TransformerSizes kLargeGpt{.layers = 12,
                                     .width = 768,
                                     .heads = 12,
                                     .hidden = 3072,
                                     .vocabulary = 50304,
                                     .positions = 1024,
                                     .batch = 8,
                                     .tokens = 1024};

/// The arena of the forward and backward passes without the update. The gradients are then results, which lie
/// outside the arena. Subtracting their size from the step's arena would give too little: at its peak most of
/// them do not exist yet.
int64_t activation_bytes(const Decoder& model, const Tensor& ids, const Tensor& targets) {
  const auto gradients = jit([&] { return grad(model, [&] { return model(ids, targets); }); });
  return gradients.trace().lower().compile().arena_bytes();
}

support::Figures train_decoder(const TransformerSizes& sizes, const Settings& settings) {
  const Rngs rngs(distributed::world().rank());
  Decoder model = make_decoder(sizes, settings, rngs);
  const Tensor ids = random_ids(sizes, rngs);
  const Tensor targets = random_ids(sizes, rngs);
  // First, so that its compile finds no kernels ready.
  const support::Figures steps = time_transformer(settings, model, ids, targets);
  return steps + support::Figures{{"activation_mb", mebibytes(activation_bytes(model, ids, targets))},
                                  {"blocks", settings.scan ? "scanned" : "unrolled"},
                                  {"activations", settings.remat ? "recomputed" : "kept"}};
}

}  // namespace

support::Figures run_deep(const Settings& settings) {
  return train_decoder(resized(kDeep, settings), settings);
}

support::Figures run_gpt(const Settings& settings) {
  return train_decoder(resized(settings.large ? kLargeGpt : kGpt, settings), settings);
}

}  // namespace bench
