#pragma once

#include <weft/models/whisper.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

// Speech to text. Link `weft::pretrained`.
namespace weft::models {

struct TranscriptionOptions {
  /// That of the speech, as a code such as "de". By default the code in the model's generation config, or
  /// else the language that it hears in the first window.
  std::optional<std::string> language;
  /// "transcribe", or "translate" for English text. By default the generation config's, or else the former.
  std::optional<std::string> task;
  /// Is given the text's tokens as each window is finished.
  std::function<void(std::span<const int32_t> tokens)> on_window;
};

struct Transcript {
  /// Of the text alone, for the model's tokenizer to decode.
  std::vector<int32_t> tokens;
  /// The code that was given or detected.
  std::string language;
};

/// Greedy decoding, compiled once for any number of clips. It serves one thread at a time.
///
///     models::WhisperTranscriber transcriber(model);
///     const io::Audio audio = io::load_audio("talk.mp3", {.sample_rate = models::kWhisperSampleRate});
///     std::cout << tokenizer.decode(transcriber.transcribe(audio).tokens);
class WhisperTranscriber {
 public:
  /// Uses `model` **as it is now**, with dropout off: after more training, make another. No weight is copied.
  explicit WhisperTranscriber(const Whisper& model);
  WhisperTranscriber(WhisperTranscriber&&) noexcept;
  WhisperTranscriber& operator=(WhisperTranscriber&&) noexcept;
  ~WhisperTranscriber();

  /// Mono audio at 16 kHz, of any length. If it is longer than a window, each starts where the last finished
  /// segment of speech in the one before it ended, so no word is cut in two.
  Transcript transcribe(const io::Audio& audio, const TranscriptionOptions& options = {});
  /// The same for a clip that `Whisper::encode` has encoded already: [1, positions, d_model].
  Transcript transcribe_encoded(const Tensor& encoded, const TranscriptionOptions& options = {});

  /// The code of the likeliest language of such a clip.
  std::string detect_language(const Tensor& encoded);

  /// The time that it has spent tracing and compiling.
  double compile_seconds() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace weft::models
