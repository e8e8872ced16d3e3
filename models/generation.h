#pragma once

#include <weft/core/function_ref.h>
#include <weft/core/tensor.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

// Choosing tokens one at a time. Link `weft::pretrained`.
namespace weft::models {

/// The filters apply in transformers' order: suppression, temperature, top-k, then top-p.
struct GenerationOptions {
  /// By default, until the model's positions are full.
  std::optional<int64_t> max_new_tokens;
  /// Divides the logits before a token is drawn. 0 is greedy: it always takes the likeliest. By default it is
  /// 0, or 1 if `top_k` or `top_p` is set.
  std::optional<double> temperature;
  /// Draws only from this many of the likeliest tokens. 0 allows all.
  int64_t top_k = 0;
  /// Draws only from the fewest of the likeliest tokens whose probabilities add up to this.
  double top_p = 1;
  /// Equal seeds give equal draws.
  uint64_t seed = 0;

  /// Each of these ends a sequence, and is left out of it. A model's `generate` defaults to its own.
  std::optional<std::vector<int32_t>> stop_tokens;
  /// Never chosen.
  std::vector<int32_t> suppress_tokens;
  /// Never chosen as the first new token.
  std::vector<int32_t> begin_suppress_tokens;
  /// May change a sequence's logits after those two, knowing its new `tokens` so far.
  std::function<void(std::span<float> logits, std::span<const int32_t> tokens)> edit_logits;

  /// Is given each token as soon as it is chosen, and returns whether to go on. For one sequence only.
  std::function<bool(int32_t token)> on_token;
};

/// Any callable that adds i32 `ids` [batch, tokens] to a model's caches, and gives the logits of the next
/// token: [batch, vocabulary].
using NextLogits = detail::FunctionRef<Tensor(const Tensor& ids)>;

/// How many tokens a cache must hold to continue a prompt. Throws if they exceed the model's `positions`.
int64_t cache_capacity(int64_t prompt_length, int64_t positions, const GenerationOptions& options);

/// The tokens that follow each row of `prompts` [batch, length]. `next_logits` is given the prompts and then
/// one token per row at a time, so if it is made by `jit` it compiles twice at most:
///
///     const auto caches = model.make_caches(1, cache_capacity(prompts.shape(1), positions, options));
///     const auto step = jit([&](const Tensor& ids) { return model.next_logits(ids, caches); });
///     generate(step, prompts, positions, options);
std::vector<std::vector<int32_t>> generate(NextLogits next_logits, const Tensor& prompts, int64_t positions,
                                           const GenerationOptions& options = {});

}  // namespace weft::models
