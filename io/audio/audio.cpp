#include <weft/core/checks.h>
#include <weft/core/ops/creation.h>
#include <weft/io/audio.h>
#include <weft/io/audio/waveform.h>
#include <weft/io/detail/naming_file.h>

#include <limits>
#include <utility>

namespace weft::io {
namespace {

Audio audio_of(const detail::Waveform& waveform, bool has_channel_axis) {
  const Shape shape =
      has_channel_axis ? Shape{waveform.frames(), waveform.channels} : Shape{waveform.frames()};
  return {.samples = tensor(waveform.samples, shape), .sample_rate = waveform.sample_rate};
}

}  // namespace

Audio load_audio(const FilePath& path, const AudioOptions& options) {
  if (options.sample_rate) detail::require_size("load_audio", "sample_rate", *options.sample_rate);
  return detail::naming_file("load_audio: cannot read", path, [&] {
    detail::Waveform stored = detail::decode_audio(path.string(), options.mono, options.max_samples);
    const int64_t sample_rate = options.sample_rate.value_or(stored.sample_rate);
    return audio_of(detail::resample_waveform(std::move(stored), sample_rate, options.max_samples),
                    /*has_channel_axis=*/!options.mono);
  });
}

Audio resample(const Audio& audio, int64_t sample_rate) {
  constexpr std::string_view kName = "resample";
  const Tensor& samples = audio.samples;
  detail::require_floating(kName, "samples", samples);
  detail::require_size(kName, "the audio's sample_rate", audio.sample_rate);
  detail::require_size(kName, "sample_rate", sample_rate);
  const bool has_channel_axis = samples.rank() == 2 && samples.shape(1) > 0;
  if (samples.rank() != 1 && !has_channel_axis) {
    fail(kName, ": got samples of shape ", samples.shape(), " but needs [frames] or [frames, channels]");
  }

  detail::Waveform waveform{.samples = samples.to_vector<float>(),
                            .channels = has_channel_axis ? samples.shape(1) : 1,
                            .sample_rate = audio.sample_rate};
  try {
    waveform =
        detail::resample_waveform(std::move(waveform), sample_rate, std::numeric_limits<int64_t>::max());
  } catch (const Error& error) {
    fail(kName, ": ", error.what());
  }
  const DeviceScope beside_samples(samples.device());
  return audio_of(waveform, has_channel_axis);
}

}  // namespace weft::io
