#include <weft/core/error.h>
#include <weft/io/audio/waveform.h>

#include <soxr.h>

#include <cmath>

namespace weft::detail {
namespace {

/// Far beyond any two real rates. soxr's buffers grow with the ratio, and the rate may come from a bad
/// header.
constexpr double kMostRatio = 4096;

}  // namespace

Waveform resample_waveform(Waveform waveform, int64_t sample_rate, int64_t max_samples) {
  if (sample_rate == waveform.sample_rate) return waveform;

  const auto from = static_cast<double>(waveform.sample_rate);
  const auto to = static_cast<double>(sample_rate);
  if (to > from * kMostRatio || from > to * kMostRatio) {
    fail("the rates ", waveform.sample_rate, " and ", sample_rate, " Hz differ by a factor of more than ",
         kMostRatio, "; check that both are in hertz");
  }
  const auto frames = static_cast<int64_t>(std::ceil(static_cast<double>(waveform.frames()) * to / from));
  if (frames > max_samples / waveform.channels) {
    fail("at ", sample_rate, " Hz it has more than ", max_samples,
         " samples; split it, or raise max_samples");
  }

  Waveform result{.samples = std::vector<float>(frames * waveform.channels),
                  .channels = waveform.channels,
                  .sample_rate = sample_rate};
  if (frames == 0) return result;

  const soxr_quality_spec_t quality = soxr_quality_spec(SOXR_HQ, 0);
  const soxr_runtime_spec_t one_thread = soxr_runtime_spec(1);
  size_t written = 0;
  const soxr_error_t error =
      soxr_oneshot(from, to, waveform.channels, waveform.samples.data(), waveform.frames(), nullptr,
                   result.samples.data(), frames, &written, nullptr, &quality, &one_thread);
  if (error != nullptr) fail("soxr failed: ", error);
  result.samples.resize(written * waveform.channels);
  return result;
}

}  // namespace weft::detail
