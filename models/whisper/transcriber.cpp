#include <weft/core/checks.h>
#include <weft/core/ops/creation.h>
#include <weft/graph/module/split.h>
#include <weft/graph/transforms/jit.h>
#include <weft/models/generation.h>
#include <weft/models/pretrained/parts.h>
#include <weft/models/whisper/prompt.h>
#include <weft/models/whisper/timestamps.h>
#include <weft/models/whisper_transcriber.h>

#include <algorithm>
#include <iterator>

namespace weft::models {
namespace {

constexpr std::string_view kName = "WhisperTranscriber";

using Caches = std::vector<nn::KeyValueCache>;
using Memory = std::vector<KeysAndValues>;

/// A clone shares the weights but not the modes, which other threads may be reading.
Whisper in_eval_mode(const Whisper& model) {
  detail::check_special_tokens(model);
  Whisper copy = clone(model);
  set_mode(copy, Mode::eval);
  return copy;
}

}  // namespace

class WhisperTranscriber::Impl {
 public:
  explicit Impl(const Whisper& model)
      : model_(in_eval_mode(model)), caches_(model_.make_caches(1, model_.decoder.positions.count())) {}

  Transcript transcribe(const io::Audio& audio, const TranscriptionOptions& options) {
    const DeviceScope beside_weights(device());
    const std::vector features = model_.features(audio).to_vector<float>();
    const int64_t frames = std::ssize(features) / model_.config->num_mel_bins;
    if (frames == model_.window_frames()) return transcribe_encoded(encode_window(features, 0), options);

    const WhisperGenerationConfig& generation = *model_.generation_config;
    const detail::TimestampGrammar grammar{.end_of_text = model_.config->eos_token_id,
                                           .first_timestamp = generation.no_timestamps_token_id.value() + 1,
                                           .latest_start = generation.max_initial_timestamp_index};
    const auto constrain = [&](std::span<float> logits, std::span<const int32_t> tokens) {
      grammar.constrain(logits, tokens);
    };
    Transcript transcript;
    for (int64_t start = 0; start < frames;) {
      const Memory memory = memory_of(encode_window(features, start));
      if (start == 0) transcript.language = choose_language(memory, options);
      std::vector prompt = prompt_for(transcript, options);
      prompt.pop_back();  // <|notimestamps|>
      const std::vector tokens = continue_prompt(memory, prompt, {.edit_logits = constrain});
      const auto [settled, resume_at] = grammar.settle(tokens);
      append_text(transcript, settled, options);
      // The grammar has every segment end after it starts, so this always moves on.
      start += resume_at ? 2 * *resume_at : model_.window_frames();
    }
    return transcript;
  }

  Transcript transcribe_encoded(const Tensor& encoded, const TranscriptionOptions& options) {
    const DeviceScope beside_weights(device());
    const Memory memory = memory_of(encoded);
    Transcript transcript{.language = choose_language(memory, options)};
    append_text(transcript, continue_prompt(memory, prompt_for(transcript, options), {}), options);
    return transcript;
  }

  std::string detect_language(const Tensor& encoded) {
    const DeviceScope beside_weights(device());
    return language_in(memory_of(encoded));
  }

  double compile_seconds() const {
    return encode_.stats().compile_seconds + make_memory_.stats().compile_seconds +
           reset_.stats().compile_seconds + next_logits_.stats().compile_seconds;
  }

 private:
  template <class Signature>
  using Compiled = Jitted<std::function<Signature>>;

  Device device() const { return model_.encoder.positions.device(); }

  /// Past the end of long audio come zeros, as in OpenAI's decoder and transformers'. Audio that fits one
  /// window never gets here unpadded: `Whisper::features` adds silence to it.
  Tensor encode_window(std::span<const float> features, int64_t start) const {
    const Shape shape{1, model_.window_frames(), model_.config->num_mel_bins};
    const std::span rest = features.subspan(start * shape[2]);
    std::vector<float> window(shape.elements());
    std::copy_n(rest.begin(), std::min(rest.size(), window.size()), window.begin());
    return encode_(tensor(window, shape));
  }

  Memory memory_of(const Tensor& encoded) const {
    detail::require_defined(kName, "encoded", encoded);
    if (encoded.rank() != 3 || encoded.shape(0) != 1) {
      fail(kName, ": got encoded audio of shape ", encoded.shape(),
           " but needs one clip: [1, positions, d_model]");
    }
    return make_memory_(encoded);
  }

  std::string language_in(const Memory& memory) const {
    const auto& languages = model_.generation_config->lang_to_id;
    if (languages.empty()) return "en";
    reset_();
    const auto start = static_cast<int32_t>(model_.config->decoder_start_token_id);
    const std::vector logits = next_logits_(memory, tensor<int32_t>({start}, {1, 1})).to_vector<float>();
    const auto logit_of = [&](const auto& language) { return logits[language.second]; };
    return detail::language_code(std::ranges::max_element(languages, {}, logit_of)->first);
  }

  std::string choose_language(const Memory& memory, const TranscriptionOptions& options) const {
    if (options.language) return *options.language;
    const std::optional<std::string>& stored = model_.generation_config->language;
    return stored ? *stored : language_in(memory);
  }

  std::vector<int32_t> prompt_for(const Transcript& transcript, const TranscriptionOptions& options) const {
    return model_.prompt(transcript.language,
                         options.task.value_or(model_.generation_config->task.value_or("transcribe")));
  }

  std::vector<int32_t> continue_prompt(const Memory& memory, const std::vector<int32_t>& prompt,
                                       GenerationOptions options) const {
    options.stop_tokens = detail::as_tokens(std::vector{model_.config->eos_token_id});
    options.suppress_tokens = detail::as_tokens(model_.generation_config->suppress_tokens);
    options.begin_suppress_tokens = detail::as_tokens(model_.generation_config->begin_suppress_tokens);
    reset_();
    return generate([&](const Tensor& ids) { return next_logits_(memory, ids); },
                    tensor(prompt, {1, std::ssize(prompt)}), model_.decoder.positions.count(), options)
        .front();
  }

  void append_text(Transcript& transcript, std::span<const int32_t> tokens,
                   const TranscriptionOptions& options) const {
    const size_t earlier = transcript.tokens.size();
    std::ranges::copy_if(tokens, std::back_inserter(transcript.tokens),
                         [&](int32_t token) { return token < model_.config->eos_token_id; });
    if (options.on_window) options.on_window(std::span(transcript.tokens).subspan(earlier));
  }

  Whisper model_;
  Caches caches_;
  Compiled<Tensor(const Tensor&)> encode_ =
      jit(std::function([this](const Tensor& features) { return model_.encode(features); }));
  Compiled<Memory(const Tensor&)> make_memory_ =
      jit(std::function([this](const Tensor& encoded) { return model_.make_memory(encoded); }));
  Compiled<void()> reset_ =
      jit(std::function([this] { std::ranges::for_each(caches_, &nn::KeyValueCache::reset); }));
  Compiled<Tensor(const Memory&, const Tensor&)> next_logits_ = jit(std::function(
      [this](const Memory& memory, const Tensor& ids) { return model_.next_logits(memory, ids, caches_); }));
};

WhisperTranscriber::WhisperTranscriber(const Whisper& model) : impl_(std::make_unique<Impl>(model)) {}
WhisperTranscriber::WhisperTranscriber(WhisperTranscriber&&) noexcept = default;
WhisperTranscriber& WhisperTranscriber::operator=(WhisperTranscriber&&) noexcept = default;
WhisperTranscriber::~WhisperTranscriber() = default;

Transcript WhisperTranscriber::transcribe(const io::Audio& audio, const TranscriptionOptions& options) {
  return impl_->transcribe(audio, options);
}

Transcript WhisperTranscriber::transcribe_encoded(const Tensor& encoded,
                                                  const TranscriptionOptions& options) {
  return impl_->transcribe_encoded(encoded, options);
}

std::string WhisperTranscriber::detect_language(const Tensor& encoded) {
  return impl_->detect_language(encoded);
}

double WhisperTranscriber::compile_seconds() const { return impl_->compile_seconds(); }

}  // namespace weft::models
