#include "decoder.h"

namespace bench {
namespace {

using namespace weft;

constexpr TransformerSizes kDecode{.layers = 12,
                                   .width = 768,
                                   .heads = 12,
                                   .hidden = 3072,
                                   .vocabulary = 50257,
                                   .positions = 1024,
                                   .batch = 1,
                                   .tokens = 16};
constexpr int64_t kNewTokens = 64;

/// Adds `ids` to the caches, and gives the likeliest next token: [batch, 1].
Tensor extend(const Decoder& model, const Tensor& ids) {
  const Tensor positions = model.blocks.front().attention.cache.value().next_positions(ids.shape(1));
  const Tensor x = model.run_blocks(model.tokens(ids) + model.positions(positions));
  return argmax(model.tokens.logits(model.norm(slice(x, 1, {.start = -1}))), -1);
}

Tensor start_from(const Decoder& model, const Tensor& prompt) {
  for (const DecoderBlock& block : model.blocks) block.attention.cache.value().reset();
  return extend(model, prompt);
}

struct Round {
  double prefill_seconds;
  std::vector<double> token_seconds;
};

}  // namespace

support::Figures run_decode(const Settings& settings) {
  const TransformerSizes sizes = resized(kDecode, settings);
  const Rngs rngs(0);
  Decoder model = make_decoder(sizes, settings, rngs);
  for (DecoderBlock& block : model.blocks) {
    block.attention.cache.emplace(sizes.batch, sizes.tokens + kNewTokens, sizes.heads,
                                  sizes.width / sizes.heads);
  }
  if (settings.bf16) model = cast(model, DType::bf16);
  const Tensor prompt = random_ids(sizes, rngs);

  const auto prefill = jit(start_from);
  const auto next_token = jit(extend);
  const auto generate = [&] {
    Tensor token;
    Round round{.prefill_seconds = timed([&] { token = prefill(model, prompt); })};
    while (std::ssize(round.token_seconds) < kNewTokens) {
      round.token_seconds.push_back(timed([&] { token = next_token(model, token); }));
    }
    return round;
  };
  const Round cold = generate();
  const Round warm = generate();

  return support::Figures{{"layers", std::ssize(model.blocks)}, {"params", count_params(model)}} +
         compile_figures(next_token.stats()) + step_figures(cold.token_seconds.front(), warm.token_seconds) +
         support::Figures{{"prefill_ms", milliseconds(warm.prefill_seconds)},
                          {"prefill_compiles", prefill.stats().compiles}};
}

}  // namespace bench
