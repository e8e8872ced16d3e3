#pragma once

#include <weft/io/audio.h>

#include <cstdint>

namespace weft::models {

/// The rate of the audio that every Whisper hears.
inline constexpr int64_t kWhisperSampleRate = 16000;
/// How many samples lie between two frames of features: 10 ms.
inline constexpr int64_t kWhisperHop = 160;

struct WhisperFeatureOptions {
  /// The model's `num_mel_bins`.
  int64_t mel_bins = 80;
  /// Shorter audio has silence added until it gives this many frames: 30 s. Longer audio is never cut.
  int64_t min_frames = 3000;
};

/// Whisper's log-mel spectrogram of mono `audio` at 16 kHz, as f32[frames, mel_bins] on the audio's device.
/// That is the transpose of transformers' `input_features`. It runs on the host, so not inside a transform.
Tensor whisper_features(const io::Audio& audio, const WhisperFeatureOptions& options = {});

}  // namespace weft::models
