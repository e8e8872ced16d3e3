#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <string>
#include <vector>

namespace weft::test {

/// A sine wave of amplitude 0.5.
inline std::vector<float> tone(double hertz, int64_t sample_rate, int64_t frames) {
  std::vector<float> samples(frames);
  const double step = 2 * std::numbers::pi * hertz / static_cast<double>(sample_rate);
  for (int64_t i = 0; i < frames; ++i)
    samples[i] = static_cast<float>(std::sin(step * static_cast<double>(i)) / 2);
  return samples;
}

/// A WAV file of f32 `samples`, which are [frames, channels].
inline std::string wav_bytes(const std::vector<float>& samples, int64_t sample_rate, int64_t channels = 1) {
  const auto number = [](int64_t value, int bytes) {
    return std::string(reinterpret_cast<const char*>(&value), bytes);
  };
  constexpr int64_t kFloatEncoding = 3;
  const int64_t size = 4 * std::ssize(samples);
  return "RIFF" + number(36 + size, 4) + "WAVEfmt " + number(16, 4) + number(kFloatEncoding, 2) +
         number(channels, 2) + number(sample_rate, 4) + number(sample_rate * channels * 4, 4) +
         number(channels * 4, 2) + number(32, 2) + "data" + number(size, 4) +
         std::string(reinterpret_cast<const char*>(samples.data()), size);
}

}  // namespace weft::test
