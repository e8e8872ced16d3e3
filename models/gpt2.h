#pragma once

#include <weft/io/file_path.h>
#include <weft/models/generation.h>
#include <weft/models/pretrained.h>
#include <weft/models/transformer.h>
#include <weft/nn/embedding.h>
#include <weft/nn/normalization.h>

#include <optional>
#include <string>
#include <vector>

// GPT-2 (Radford et al., 2019), as Hugging Face's transformers computes it. Link `weft::pretrained`.
namespace weft::models {

/// The names and meanings are those of config.json, and the defaults are the smallest GPT-2's.
struct Gpt2Config {
  int64_t vocab_size = 50257;
  int64_t n_positions = 1024;
  int64_t n_embd = 768;
  int64_t n_layer = 12;
  int64_t n_head = 12;
  /// 4 * n_embd by default.
  std::optional<int64_t> n_inner;
  std::string activation_function = "gelu_new";
  double resid_pdrop = 0.1;
  double embd_pdrop = 0.1;
  double attn_pdrop = 0.1;
  double layer_norm_epsilon = 1e-5;
  double initializer_range = 0.02;
  int64_t bos_token_id = 50256;
  std::vector<int64_t> eos_token_id = {50256};
  bool tie_word_embeddings = true;

  bool operator==(const Gpt2Config&) const = default;
};

/// The language model: transformers' GPT2LMHeadModel.
class Gpt2 {
 public:
  /// One block, on [batch, length, n_embd].
  struct Layer {
    nn::LayerNorm attention_norm;
    Attention attention;
    nn::LayerNorm feed_forward_norm;
    FeedForward feed_forward;
    nn::Dropout dropout;

    /// `cache` may be null.
    Tensor operator()(const Tensor& x, const nn::KeyValueCache* cache) const;
  };

  /// With random weights.
  Gpt2(const Gpt2Config& config, const Rngs& rngs);

  /// Loads a model from the hub or a folder.
  static Gpt2 from_pretrained(const io::FilePath& name_or_folder, const PretrainedOptions& options = {});
  /// Writes config.json and model.safetensors, which `from_pretrained` and transformers both load.
  void save_pretrained(const io::FilePath& folder) const;

  /// From token ids [batch, length] to the logits of the token after each: [batch, length, vocab_size].
  /// Pad on the right, where no real token looks.
  Tensor operator()(const Tensor& ids) const;

  /// The tokens that follow `prompt`, with dropout off whatever the mode.
  std::vector<int32_t> generate(const std::vector<int32_t>& prompt, GenerationOptions options = {}) const;

  /// For a loop of your own: an empty cache for each layer, with room for `capacity` tokens.
  std::vector<nn::KeyValueCache> make_caches(int64_t batch, int64_t capacity) const;
  /// Adds `ids` [batch, tokens] to `caches`, and gives the logits of the next token: [batch, vocab_size].
  Tensor next_logits(const Tensor& ids, const std::vector<nn::KeyValueCache>& caches) const;

  Static<Gpt2Config> config;
  nn::Embedding tokens;
  nn::Embedding positions;
  nn::Dropout dropout;
  std::vector<Layer> layers;
  nn::LayerNorm norm;
  std::optional<Projection> head;  // none if it is tied to `tokens`

  WEFT_MODULE(Gpt2, config, tokens, positions, dropout, layers, norm, head)

 private:
  Tensor logits(const Tensor& states) const;
};

}  // namespace weft::models
