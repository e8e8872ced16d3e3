#include <numeric>

#include "decoder.h"

namespace bench {
namespace {

using namespace weft;

constexpr TransformerSizes kVarlen{.layers = 4,
                                   .width = 384,
                                   .heads = 6,
                                   .hidden = 1536,
                                   .vocabulary = 51865,
                                   .positions = 448,
                                   .batch = 4,
                                   .tokens = 17};
constexpr int64_t kLengths = 16;
constexpr int64_t kLengthStep = 2;
constexpr int64_t kEncoderFrames = 150;

/// Whisper's decoder: exact GELU, and cross-attention in each block.
Decoder make_whisper_decoder(const TransformerSizes& sizes, const Settings& settings, const Rngs& rngs) {
  Decoder model = make_decoder(sizes, settings, rngs);
  for (DecoderBlock& block : model.blocks) {
    block.cross = CrossAttention{.norm = {sizes.width}, .attention = {sizes.width, sizes.heads, rngs}};
    block.feed_forward.activation = gelu;
  }
  return model;
}

double total(const std::vector<double>& seconds) { return std::reduce(seconds.begin(), seconds.end()); }

}  // namespace

support::Figures run_varlen(const Settings& settings) {
  const TransformerSizes sizes = resized(kVarlen, settings);
  const Rngs rngs(0);
  Decoder model = make_whisper_decoder(sizes, settings, rngs);
  const Filter embedding = path("tokens.weight");
  Optimizer optimizer(model, transformer_adamw(), embedding);
  const Tensor memory = random::normal(rngs(), {sizes.batch, kEncoderFrames, sizes.width});
  std::vector<std::array<Tensor, 2>> batches;  // ids and targets
  for (TransformerSizes next = sizes; std::ssize(batches) < kLengths; next.tokens += kLengthStep) {
    batches.push_back({random_ids(next, rngs), random_ids(next, rngs)});
  }

  const auto step = jit(TrainingStep{.trained = embedding}, {.on_retrace = OnRetrace::allow});
  const auto time_step = [&](const std::array<Tensor, 2>& batch) {
    return timed([&] { step(model, optimizer, batch[0], batch[1], memory).item<double>(); });
  };
  const int64_t before = resident_mib();
  const double first = time_step(batches.front());
  const int64_t after_first = resident_mib();
  std::vector<double> cold;
  for (const auto& batch : std::span(batches).subspan(1)) cold.push_back(time_step(batch));
  const int64_t after = resident_mib();
  std::vector<double> warm;
  for (const auto& batch : std::span(batches)) warm.push_back(time_step(batch));

  return support::Figures{{"layers", std::ssize(model.blocks)}, {"params", count_params(model)}} +
         compile_figures(step.stats()) + step_figures(first, cold) +
         support::Figures{{"total_s", first + total(cold)},
                          {"warm_total_s", total(warm)},
                          {"warm_step_ms_median", milliseconds(median(warm))},
                          {"rss_growth_mb", after - before},
                          {"rss_growth_after_first_mb", after - after_first}};
}

}  // namespace bench
