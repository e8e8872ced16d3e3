#include <weft/core/checks.h>
#include <weft/core/ops/arithmetic.h>
#include <weft/core/ops/creation.h>
#include <weft/models/generation.h>
#include <weft/models/pretrained/sampling.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>

namespace weft::models {
namespace {

constexpr std::string_view kName = "generate";

void check_arguments(const Tensor& prompts, const GenerationOptions& options) {
  detail::require_nonnegative(kName, "temperature", options.temperature.value_or(0));
  detail::require_nonnegative(kName, "top_k", static_cast<double>(options.top_k));
  detail::require_fraction(kName, "top_p", options.top_p);
  detail::require_defined(kName, "prompts", prompts);
  if (prompts.rank() != 2 || !is_integer(prompts.dtype())) {
    fail(kName, ": got prompts of ", prompts.dtype(), prompts.shape(), " but needs integers [batch, length]");
  }
  if (options.on_token && prompts.shape(0) != 1) {
    fail(kName, ": on_token streams one sequence, but there are ", prompts.shape(0),
         " prompts; generate them one at a time");
  }
}

std::vector<float> read_logits(const Tensor& logits, int64_t batch) {
  if (logits.rank() != 2 || logits.shape(0) != batch || logits.shape(1) == 0) {
    fail(kName, ": next_logits gave shape ", logits.shape(), " but must give [", batch, ", vocabulary]");
  }
  return logits.to_vector<float>();
}

void suppress(std::span<float> logits, const std::vector<int32_t>& tokens) {
  for (const int32_t token : tokens) {
    if (token < 0 || token >= std::ssize(logits)) {
      fail(kName, ": cannot suppress token ", token, "; the model's tokens are 0 to ", logits.size() - 1);
    }
    logits[token] = -std::numeric_limits<float>::infinity();
  }
}

/// From [0, 1). The standard's distributions would differ between C++ libraries.
double draw(std::mt19937_64& engine) { return std::ldexp(static_cast<double>(engine() >> 11U), -53); }

}  // namespace

int64_t cache_capacity(int64_t prompt_length, int64_t positions, const GenerationOptions& options) {
  if (prompt_length < 1) fail(kName, ": the prompt is empty; give it at least one token");
  if (prompt_length >= positions) {
    fail(kName, ": the prompt has ", prompt_length, " tokens, but the model has only ", positions,
         " positions for it and what follows; shorten the prompt");
  }
  const int64_t room = positions - prompt_length;
  const int64_t wanted = options.max_new_tokens.value_or(room);
  detail::require_nonnegative(kName, "max_new_tokens", static_cast<double>(wanted));
  if (wanted > room) {
    fail(kName, ": a prompt of ", prompt_length, " tokens and ", wanted, " new ones exceed the model's ",
         positions, " positions; ask for at most ", room, " new tokens, or shorten the prompt");
  }
  return prompt_length + wanted;
}

std::vector<std::vector<int32_t>> generate(NextLogits next_logits, const Tensor& prompts, int64_t positions,
                                           const GenerationOptions& options) {
  check_arguments(prompts, options);
  const int64_t batch = prompts.shape(0);
  const int64_t steps = cache_capacity(prompts.shape(1), positions, options) - prompts.shape(1);
  const std::vector<int32_t> stop_tokens = options.stop_tokens.value_or(std::vector<int32_t>());
  const DeviceScope beside_prompts(prompts.device());

  std::mt19937_64 engine(options.seed);
  std::vector<std::vector<int32_t>> sequences(batch);
  std::vector<int32_t> latest(batch);  // a row that has ended repeats its last token, to keep the shape
  std::vector<bool> is_running(batch, true);
  for (int64_t step = 0; step < steps && std::ranges::count(is_running, true) > 0; ++step) {
    const Tensor ids = step == 0 ? cast(prompts, DType::i32) : tensor(latest, {batch, 1});
    std::vector<float> all_logits = read_logits(next_logits(ids), batch);
    const size_t vocabulary = all_logits.size() / batch;
    for (int64_t row = 0; row < batch; ++row) {
      if (!is_running[row]) continue;
      const std::span logits = std::span(all_logits).subspan(row * vocabulary, vocabulary);
      suppress(logits, options.suppress_tokens);
      if (step == 0) suppress(logits, options.begin_suppress_tokens);
      if (options.edit_logits) options.edit_logits(logits, sequences[row]);
      latest[row] = detail::choose_token(logits, options, draw(engine));

      is_running[row] = std::ranges::count(stop_tokens, latest[row]) == 0;
      if (!is_running[row]) continue;
      sequences[row].push_back(latest[row]);
      if (options.on_token) is_running[row] = options.on_token(latest[row]);
    }
  }
  return sequences;
}

}  // namespace weft::models
