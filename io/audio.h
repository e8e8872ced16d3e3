#pragma once

#include <weft/core/tensor.h>
#include <weft/io/file_path.h>

#include <cstdint>
#include <optional>

// WAV, FLAC, MP3, Ogg and whatever else libsndfile reads. Link `weft::audio` to use the functions.
namespace weft::io {

/// Sound, and how fast to play it.
struct Audio {
  /// Floats whose full scale is -1 to 1: [frames], or [frames, channels].
  Tensor samples;
  /// Frames per second.
  int64_t sample_rate = 0;

  /// How long it lasts.
  double seconds() const { return static_cast<double>(samples.shape(0)) / static_cast<double>(sample_rate); }
};

struct AudioOptions {
  /// The rate to resample to. By default the file's is kept.
  std::optional<int64_t> sample_rate;
  /// Averages the channels, giving [frames]. Otherwise it is [frames, channels], even for one channel.
  bool mono = true;
  /// Needing to hold more samples, before or after resampling, is an error.
  int64_t max_samples = int64_t{1} << 29;
};

/// f32 samples on the default device.
Audio load_audio(const FilePath& path, const AudioOptions& options = {});

/// The same sound at another rate, in f32, by soxr's high-quality filter. It runs on the host, so not inside
/// a transform.
Audio resample(const Audio& audio, int64_t sample_rate);

}  // namespace weft::io
