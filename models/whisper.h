#pragma once

#include <weft/io/file_path.h>
#include <weft/models/pretrained.h>
#include <weft/models/transformer.h>
#include <weft/models/whisper_features.h>
#include <weft/nn/convolution.h>
#include <weft/nn/embedding.h>
#include <weft/nn/normalization.h>

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Whisper (Radford et al., 2022), as Hugging Face's transformers computes it. Link `weft::pretrained`.
namespace weft::models {

/// The names and meanings are those of config.json, and the defaults are whisper-tiny's.
struct WhisperConfig {
  int64_t vocab_size = 51865;
  int64_t num_mel_bins = 80;
  int64_t d_model = 384;
  int64_t encoder_layers = 4;
  int64_t encoder_attention_heads = 6;
  int64_t encoder_ffn_dim = 1536;
  int64_t decoder_layers = 4;
  int64_t decoder_attention_heads = 6;
  int64_t decoder_ffn_dim = 1536;
  int64_t max_source_positions = 1500;
  int64_t max_target_positions = 448;
  std::string activation_function = "gelu";
  double dropout = 0;
  double attention_dropout = 0;
  double init_std = 0.02;
  int64_t decoder_start_token_id = 50258;
  /// The tokens below it are text, and those above it special.
  int64_t eos_token_id = 50257;

  bool operator==(const WhisperConfig&) const = default;
};

/// The names and meanings are those of generation_config.json.
struct WhisperGenerationConfig {
  /// Such as {"<|de|>", 50261}. Both are empty for a model that knows only English.
  std::map<std::string, int64_t> lang_to_id;
  std::map<std::string, int64_t> task_to_id;
  /// What a transcription assumes unless it is told otherwise: a code such as "de", and a task.
  std::optional<std::string> language;
  std::optional<std::string> task;
  /// The tokens above it are timestamps, 20 ms apart.
  std::optional<int64_t> no_timestamps_token_id;
  std::optional<int64_t> prev_sot_token_id;
  std::optional<int64_t> max_initial_timestamp_index;
  std::vector<int64_t> suppress_tokens;
  std::vector<int64_t> begin_suppress_tokens;

  bool operator==(const WhisperGenerationConfig&) const = default;
};

/// transformers' WhisperForConditionalGeneration. To turn speech into text, see `WhisperTranscriber`.
class Whisper {
 public:
  /// The layers work on [batch, length, d_model].
  struct EncoderLayer {
    nn::LayerNorm attention_norm;
    Attention attention;
    nn::LayerNorm feed_forward_norm;
    FeedForward feed_forward;
    nn::Dropout dropout;

    Tensor operator()(const Tensor& x) const;
  };

  struct Encoder {
    nn::Conv1d widen;
    nn::Conv1d halve;
    Tensor positions;  // [max_source_positions, d_model]: sinusoids, which are never trained
    nn::Dropout dropout;
    std::vector<EncoderLayer> layers;
    nn::LayerNorm norm;
  };

  struct DecoderLayer {
    nn::LayerNorm attention_norm;
    Attention attention;
    nn::LayerNorm cross_attention_norm;
    Attention cross_attention;
    nn::LayerNorm feed_forward_norm;
    FeedForward feed_forward;
    nn::Dropout dropout;

    /// `cache` may be null.
    Tensor operator()(const Tensor& x, const KeysAndValues& memory, const nn::KeyValueCache* cache) const;
  };

  struct Decoder {
    nn::Embedding tokens;  // the output head too
    nn::Embedding positions;
    nn::Dropout dropout;
    std::vector<DecoderLayer> layers;
    nn::LayerNorm norm;
  };

  /// With random weights.
  Whisper(const WhisperConfig& config, const Rngs& rngs);

  /// Loads a model from the hub or a folder.
  static Whisper from_pretrained(const io::FilePath& name_or_folder, const PretrainedOptions& options = {});
  /// Writes the weights, config.json, generation_config.json and preprocessor_config.json, which
  /// `from_pretrained` and transformers both load.
  void save_pretrained(const io::FilePath& folder) const;

  /// How many frames of features the encoder takes, and how long they last: 3,000 and 30 s.
  int64_t window_frames() const { return 2 * config->max_source_positions; }
  double window_seconds() const {
    return static_cast<double>(window_frames() * kWhisperHop) / kWhisperSampleRate;
  }
  /// `whisper_features` with this model's mel bins and window.
  Tensor features(const io::Audio& audio) const;

  /// The tokens that ask for a transcript without timestamps. `language` is that of the speech, as a code
  /// such as "de". `task` is "transcribe", or "translate" for English text.
  std::vector<int32_t> prompt(std::string_view language, std::string_view task = "transcribe") const;

  /// From `features` [batch, window_frames, num_mel_bins] to [batch, max_source_positions, d_model].
  Tensor encode(const Tensor& features) const;
  /// The logits of the token after each of `ids` [batch, length]: [batch, length, vocab_size].
  /// Pad on the right, where no real token looks.
  Tensor decode(const Tensor& encoded, const Tensor& ids) const;
  Tensor operator()(const Tensor& features, const Tensor& ids) const { return decode(encode(features), ids); }

  /// For a loop of your own: what each decoder layer needs of `encoded`, which is the same for every token.
  std::vector<KeysAndValues> make_memory(const Tensor& encoded) const;
  /// An empty cache for each decoder layer, with room for `capacity` tokens.
  std::vector<nn::KeyValueCache> make_caches(int64_t batch, int64_t capacity) const;
  /// Adds `ids` [batch, tokens] to `caches`, and gives the logits of the next token: [batch, vocab_size].
  Tensor next_logits(const std::vector<KeysAndValues>& memory, const Tensor& ids,
                     const std::vector<nn::KeyValueCache>& caches) const;

  Static<WhisperConfig> config;
  Static<WhisperGenerationConfig> generation_config;
  Encoder encoder;
  Decoder decoder;

  WEFT_MODULE(Whisper, config, generation_config, encoder, decoder)
};

}  // namespace weft::models
