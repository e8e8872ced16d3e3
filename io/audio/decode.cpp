#include <weft/core/error.h>
#include <weft/io/audio/waveform.h>
#include <weft/io/detail/file.h>

#include <sndfile.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <mutex>
#include <numeric>
#include <span>

namespace weft::detail {
namespace {

constexpr int64_t kBlockFrames = 4096;

using SoundFile = std::unique_ptr<SNDFILE, int (*)(SNDFILE*)>;

SoundFile open_sound(const std::string& path, SF_INFO& info) {
  // This also refuses folders and pipes, in better words than libsndfile's.
  if (InputFile(path).size() == 0) fail("it is empty");

  // libsndfile keeps the reason for a failure to open in a global.
  static std::mutex opening;
  const std::scoped_lock lock(opening);
  SoundFile file(sf_open(path.c_str(), SFM_READ, &info), sf_close);
  if (file) return file;
  if (sf_error(nullptr) == SF_ERR_UNRECOGNISED_FORMAT) {
    fail(
        "it is not audio in a format that libsndfile reads; convert it to WAV, FLAC, MP3 or Ogg, as in "
        "`ffmpeg -i FILE sound.wav`");
  }
  fail("it is damaged or in an unsupported encoding: ", sf_strerror(nullptr));
}

void append_averages(std::span<const float> block, int64_t channels, std::vector<float>& samples) {
  for (auto frame = block.begin(); frame != block.end(); frame += channels) {
    const double total = std::accumulate(frame, frame + channels, 0.0);
    samples.push_back(static_cast<float>(total / static_cast<double>(channels)));
  }
}

/// An MP3's length may be an estimate, and a file that was written to a pipe gives none.
bool states_its_length(const SF_INFO& info) {
  return (info.format & SF_FORMAT_TYPEMASK) == SF_FORMAT_FLAC && info.frames != SF_COUNT_MAX;
}

}  // namespace

Waveform decode_audio(const std::string& path, bool mono, int64_t max_samples) {
  SF_INFO info{};
  const SoundFile file = open_sound(path, info);
  Waveform waveform{.channels = mono ? 1 : info.channels, .sample_rate = info.samplerate};

  // Memory grows with what is really decoded, whatever length the header claims.
  std::vector<float> buffer(kBlockFrames * info.channels);
  while (true) {
    const int64_t frames = sf_readf_float(file.get(), buffer.data(), kBlockFrames);
    if (sf_error(file.get()) != SF_ERR_NO_ERROR) fail("it is damaged: ", sf_strerror(file.get()));
    if (frames <= 0) break;
    if ((waveform.frames() + frames) * waveform.channels > max_samples) {
      fail("it has more than ", max_samples, " samples; split it, or raise max_samples");
    }
    const std::span<const float> block(buffer.data(), frames * info.channels);
    if (!std::ranges::all_of(block, [](float sample) { return std::isfinite(sample); })) {
      fail("it is damaged: a sample is NaN or infinite");
    }
    if (mono) {
      append_averages(block, info.channels, waveform.samples);
    } else {
      waveform.samples.insert(waveform.samples.end(), block.begin(), block.end());
    }
  }
  if (states_its_length(info) && waveform.frames() < info.frames) {
    fail("it is damaged: it ends after ", waveform.frames(), " of its ", int64_t{info.frames}, " frames");
  }
  return waveform;
}

}  // namespace weft::detail
