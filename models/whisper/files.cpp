#include <weft/models/pretrained/loading.h>
#include <weft/models/pretrained/saving.h>
#include <weft/models/whisper.h>
#include <weft/models/whisper/prompt.h>

#include <cmath>
#include <filesystem>

namespace weft::models {
namespace {

using detail::concat;
using detail::ConfigFile;

constexpr const char* kModelType = "whisper";
constexpr const char* kGenerationFile = "generation_config.json";

detail::WeightFormat weight_format() {
  detail::WeightFormat format{.names = {{"encoder.widen", "model.encoder.conv1"},
                                        {"encoder.halve", "model.encoder.conv2"},
                                        {"encoder.positions", "model.encoder.embed_positions.weight"},
                                        {"decoder.tokens", "model.decoder.embed_tokens"},
                                        {"decoder.tokens", "proj_out"},
                                        {"decoder.positions", "model.decoder.embed_positions"}},
                              .prefix = "model."};
  const auto add = [&](std::string_view half, std::string_view path, std::string_view name) {
    format.names.push_back({concat(half, '.', path), concat("model.", half, '.', name)});
  };
  const auto add_attention = [&](std::string_view half, const std::string& path, const std::string& name) {
    add(half, path + "_norm", name + "_layer_norm");
    add(half, path + ".query", name + ".q_proj");
    add(half, path + ".key", name + ".k_proj");
    add(half, path + ".value", name + ".v_proj");
    add(half, path + ".output", name + ".out_proj");
  };
  for (const std::string_view half : {"encoder", "decoder"}) {
    add_attention(half, "layers.*.attention", "layers.*.self_attn");
    add(half, "layers.*.feed_forward_norm", "layers.*.final_layer_norm");
    add(half, "layers.*.feed_forward.up", "layers.*.fc1");
    add(half, "layers.*.feed_forward.down", "layers.*.fc2");
    add(half, "norm", "layer_norm");
  }
  add_attention("decoder", "layers.*.cross_attention", "layers.*.encoder_attn");
  return format;
}

WhisperGenerationConfig read_generation_config(const io::ModelFiles& files) {
  const std::optional<std::string> path = files.find(kGenerationFile);
  if (!path) return {};
  const ConfigFile file(*path);
  auto generation = file.get_fields<WhisperGenerationConfig>();
  if (!file.get("is_multilingual", true)) generation.lang_to_id = generation.task_to_id = {};
  // Fine-tuned models often give a language's English name, which nothing in their files ties to a token.
  const std::string language = detail::language_code(generation.language.value_or(""));
  generation.language = detail::language_token(generation, language) ? std::optional(language) : std::nullopt;
  return generation;
}

void set_special_tokens(ConfigFile& file, const WhisperConfig& config) {
  file.set("decoder_start_token_id", config.decoder_start_token_id);
  for (const char* key : {"bos_token_id", "eos_token_id", "pad_token_id"}) file.set(key, config.eos_token_id);
}

ConfigFile generation_file(const WhisperGenerationConfig& generation, const WhisperConfig& config) {
  ConfigFile file;
  set_special_tokens(file, config);
  file.set("max_length", config.max_target_positions);
  file.set("no_timestamps_token_id", generation.no_timestamps_token_id);
  file.set("prev_sot_token_id", generation.prev_sot_token_id);
  file.set("max_initial_timestamp_index", generation.max_initial_timestamp_index);
  file.set("suppress_tokens", generation.suppress_tokens);
  file.set("begin_suppress_tokens", generation.begin_suppress_tokens);
  file.set("is_multilingual", !generation.lang_to_id.empty());
  // transformers refuses these, even empty, for a model that knows only English.
  if (generation.lang_to_id.empty()) return file;

  file.set("lang_to_id", generation.lang_to_id);
  file.set("task_to_id", generation.task_to_id);
  file.set("language", generation.language);
  // With neither a language nor a task, transformers would leave the task out of the prompt.
  file.set("task", generation.task.value_or("transcribe"));
  return file;
}

/// What it leaves out, transformers' defaults get right.
ConfigFile preprocessor_file(const Whisper& model) {
  ConfigFile file;
  file.set<std::string>("feature_extractor_type", "WhisperFeatureExtractor");
  file.set("feature_size", model.config->num_mel_bins);
  file.set<int64_t>("chunk_length", std::llround(model.window_seconds()));
  file.set("sampling_rate", kWhisperSampleRate);
  file.set("hop_length", kWhisperHop);
  return file;
}

}  // namespace

Whisper Whisper::from_pretrained(const io::FilePath& name_or_folder, const PretrainedOptions& options) {
  return detail::from_pretrained(name_or_folder, kModelType, options, [](const detail::StoredModel& stored) {
    stored.config().require("tie_word_embeddings", true);
    auto model = stored.load<Whisper>(stored.config().get_fields<WhisperConfig>(), weight_format());
    model.generation_config = read_generation_config(stored.files());
    return model;
  });
}

void Whisper::save_pretrained(const io::FilePath& folder) const {
  ConfigFile settings = detail::config_for(kModelType, "WhisperForConditionalGeneration");
  set_special_tokens(settings, *config);
  detail::save_pretrained(folder, *this, *config, weight_format(), std::move(settings));
  const std::filesystem::path place = folder.string();
  generation_file(*generation_config, *config).save(place / kGenerationFile);
  preprocessor_file(*this).save(place / "preprocessor_config.json");
}

}  // namespace weft::models
