// Continues a text with GPT-2, printing each token as it is chosen.
//
//     ./run gpt2 --prompt "The meaning of life is"                the likeliest tokens
//     ./run gpt2 --prompt "Once upon a time" --top-p 0.9          a sample; --seed gives another
//     ./run gpt2 --prompt "Hello" --dtype bf16                    weights in half the memory
//     ./run gpt2 --prompt "Hello" --model distilbert/distilgpt2   another model, or a folder
//
// The first run downloads 548 MB into the Hugging Face cache.

#include <weft/io/tokenizer.h>
#include <weft/models/gpt2.h>

#include <iostream>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "support/command_line.h"
#include "support/example.h"
#include "support/json_line.h"
#include "support/stopwatch.h"
#include "support/unicode.h"

using namespace weft;

namespace {

constexpr int64_t kDefaultTokens = 64;

struct Config {
  std::string model = "openai-community/gpt2";
  std::string prompt;
  std::string dtype = "f32";
  models::GenerationOptions generation;
  int64_t seed = 0;
};

support::Figures continue_text(const Config& config) {
  const support::Stopwatch stopwatch;
  const auto model = models::Gpt2::from_pretrained(
      config.model, {.dtype = config.dtype == "bf16" ? DType::bf16 : DType::f32});
  const auto tokenizer = io::Tokenizer::from_pretrained(config.model);
  const double load_seconds = stopwatch.seconds();

  std::vector<int32_t> prompt = tokenizer.encode(config.prompt).ids;
  // GPT-2 saw this token before each document, so alone it asks for a new one.
  if (prompt.empty()) prompt.push_back(static_cast<int32_t>(model.config->bos_token_id));

  models::GenerationOptions options = config.generation;
  options.seed = config.seed;
  const int64_t room = model.config->n_positions - std::ssize(prompt);
  if (!options.max_new_tokens && room > kDefaultTokens) options.max_new_tokens = kDefaultTokens;

  // The prompt waits for the first token, so that a request that is refused prints nothing.
  std::string unprinted = config.prompt;
  io::StreamDecoder decoder(tokenizer);
  std::optional<double> first_token_seconds;
  options.on_token = [&](int32_t token) {
    std::cout << std::exchange(unprinted, "") << support::printable(decoder.push(token)) << std::flush;
    if (!first_token_seconds) first_token_seconds = stopwatch.seconds();
    return std::cout.good();
  };
  const std::vector<int32_t> tokens = model.generate(prompt, options);
  std::cout << unprinted << decoder.finish() << '\n';

  support::Figures figures{{"prompt_tokens", std::ssize(prompt)},
                           {"new_tokens", std::ssize(tokens)},
                           {"text", tokenizer.decode(tokens)},
                           {"load_seconds", load_seconds}};
  if (first_token_seconds) figures.push_back({"first_token_seconds", *first_token_seconds});
  if (first_token_seconds && tokens.size() > 1) {
    const double seconds = stopwatch.seconds() - *first_token_seconds;
    figures.push_back({"tokens_per_second", static_cast<double>(tokens.size() - 1) / seconds});
  }
  return figures;
}

}  // namespace

int main(int argc, char** argv) {
  Config config;
  Device device = Device::cpu();
  std::optional<int64_t> threads;
  bool json = false;

  support::CommandLine flags("gpt2", "Continues a text with a pretrained GPT-2.");
  flags.text("--prompt", config.prompt, "The text to continue (default: none, which starts a new document)");
  flags.text("--model", config.model, "A GPT-2 on the Hugging Face hub, or a folder");
  flags.integer("--tokens", config.generation.max_new_tokens,
                "The most tokens to add (default: 64, or as many as fit)");
  flags.real("--temperature", config.generation.temperature,
             "0 always takes the likeliest token (default: 0, or 1 with --top-k or --top-p)");
  flags.integer("--top-k", config.generation.top_k, "Draw from this many of the likeliest tokens; 0 for all",
                {.low = 0});
  flags.real("--top-p", config.generation.top_p,
             "Draw from the likeliest tokens that add up to this probability", {.low = 0, .high = 1});
  flags.integer("--seed", config.seed, "Seed of the draws", {.low = 0});
  flags.one_of("--dtype", config.dtype, {"f32", "bf16"}, "The weights' dtype");
  flags.device("--device", device, "Where to compute");
  flags.integer("--threads", threads, "Threads (default: one per core)", support::kThreadCounts);
  flags.toggle("--json", json, "End the output with one JSON line of final figures");

  return flags.run(argc, argv, [&] {
    support::require_one_process();
    if (threads) set_thread_count(static_cast<int>(*threads));
    synchronize(device);  // a missing device says why, before anything is downloaded
    const DeviceScope scope(device);
    const support::Figures figures = continue_text(config);
    if (json) std::cout << support::json_line(figures) << '\n';
  });
}
