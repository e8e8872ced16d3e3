#include <weft/core/ops.h>
#include <weft/io/safetensors.h>
#include <weft/models/whisper_features.h>

#include <limits>

#include "io/files.h"
#include "speech/sounds.h"
#include "support/matchers.h"

namespace weft::test {
namespace {

using models::whisper_features;

TEST(WhisperFeatures, MatchTransformers) {
  const auto expected = io::load_safetensors(fixture("audio/expected.safetensors"));
  const io::Audio word{expected.at("word"), 16000};
  EXPECT_THAT(whisper_features(word, {.min_frames = 30}), IsClose(expected.at("padded"), Tolerance{1e-4}));
  EXPECT_THAT(whisper_features(word, {.mel_bins = 128, .min_frames = 2}),
              IsClose(expected.at("unpadded"), Tolerance{1e-4}));
}

TEST(WhisperFeatures, SilenceOfAnyLengthGivesThirtySecondsAtTheFloor) {
  for (const int64_t samples : {16000, 10, 0}) {
    // (log10(1e-10) + 4) / 4
    EXPECT_THAT(whisper_features({zeros({samples}), 16000}), IsClose(full({3000, 80}, -1.5), Tolerance{}));
  }
}

TEST(WhisperFeatures, PaddingIsTheSameAsSilenceInTheAudio) {
  for (const int64_t samples : {1, 10, 119, 120, 121, 200, 201, 440, 441, 600, 799}) {
    SCOPED_TRACE(samples);
    const Tensor sound = tensor(tone(700, 16000, samples)) + 0.25;
    EXPECT_THAT(
        whisper_features({sound, 16000}, {.min_frames = 5}),
        IsClose(whisper_features({pad(sound, {{0, 800 - samples}}), 16000}, {.min_frames = 5}), Tolerance{}));
  }
}

TEST(WhisperFeatures, LongAudioIsNotCut) {
  const Tensor late_sound = pad(tensor(tone(700, 16000, 1600)), {{30 * 16000, 0}});
  const Tensor features = whisper_features({late_sound, 16000});
  ASSERT_EQ(features.shape(), Shape({3010, 80}));
  EXPECT_NEAR((max(features[3005]) - max(features[0])).item<double>(), 2, 0.01);  // 80 dB
}

TEST(WhisperFeatures, RefuseAudioThatWhisperWouldMishear) {
  EXPECT_ERROR(whisper_features({zeros({100}), 8000}), "8000 Hz", ".sample_rate = 16000");
  EXPECT_ERROR(whisper_features({zeros({100, 2}), 16000}), "[100, 2]", "needs [frames]");
  EXPECT_ERROR(whisper_features({full({9}, std::numeric_limits<double>::infinity()), 16000}), "infinite");
  EXPECT_ERROR(whisper_features({zeros({9}), 16000}, {.mel_bins = 0}), "mel_bins is 0");
  EXPECT_ERROR(whisper_features({zeros({9}), 16000}, {.min_frames = 1}), "min_frames is 1");
}

}  // namespace
}  // namespace weft::test
