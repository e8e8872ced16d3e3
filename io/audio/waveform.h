#pragma once

#include <cstdint>
#include <string>
#include <vector>

// Errors from here give the cause alone: the caller adds its own name and the file's.
namespace weft::detail {

/// Sound on the host.
struct Waveform {
  std::vector<float> samples;  // [frames, channels]
  int64_t channels = 1;
  int64_t sample_rate = 0;

  int64_t frames() const { return std::ssize(samples) / channels; }
};

Waveform decode_audio(const std::string& path, bool mono, int64_t max_samples);

Waveform resample_waveform(Waveform waveform, int64_t sample_rate, int64_t max_samples);

}  // namespace weft::detail
