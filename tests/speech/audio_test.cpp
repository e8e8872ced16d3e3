#include <weft/core/ops.h>
#include <weft/io/audio.h>
#include <weft/io/safetensors.h>

#include <limits>

#include "io/files.h"
#include "speech/sounds.h"
#include "support/matchers.h"

namespace weft::test {
namespace {

using AudioFile = InTemporaryFolder;

/// Without the ends, where a filter meets the silence around the sound.
Tensor middle_of(const Tensor& samples) {
  return samples[Slice{samples.shape(0) / 4, samples.shape(0) * 3 / 4}];
}

TEST(Audio, ReadsEachFormatToWithinItsPrecision) {
  const Tensor chord = stack({tensor(tone(440, 8000, 1600)), tensor(tone(660, 8000, 1600))}, 1);
  for (const auto& [name, error] : {std::pair{"chord_u8.wav", 1.0 / 128},
                                    {"chord_24.aiff", 2e-7},
                                    {"chord_ulaw.au", 0.02},
                                    {"chord.flac", 4e-5},
                                    {"chord.mp3", 0.05},
                                    {"chord.ogg", 0.05}}) {
    SCOPED_TRACE(name);
    const io::Audio audio = io::load_audio(fixture("audio") / name, {.mono = false});
    EXPECT_EQ(audio.sample_rate, 8000);
    EXPECT_EQ(audio.seconds(), 0.2);
    EXPECT_THAT(middle_of(audio.samples), IsClose(middle_of(chord), Tolerance{error}));
  }
}

TEST_F(AudioFile, AveragesAnyNumberOfChannelsWhateverTheFileIsCalled) {
  write(wav_bytes({0.25, 0.5, 0.75, -1, 0, 0.25}, 44100, 3));
  EXPECT_THAT(io::load_audio(file).samples, IsClose(tensor<float>({0.5, -0.25})));
  EXPECT_EQ(io::load_audio(file, {.mono = false}).samples.shape(), Shape({2, 3}));
}

TEST_F(AudioFile, ResamplingKeepsPitchPhaseAndLength) {
  for (const int64_t rate : {8000, 11025, 16000, 16001, 44100, 192000}) {
    SCOPED_TRACE(rate);
    write(wav_bytes(tone(1000, rate, rate), rate));
    const io::Audio audio = io::load_audio(file, {.sample_rate = 16000});
    EXPECT_EQ(audio.sample_rate, 16000);
    EXPECT_THAT(middle_of(audio.samples),
                IsClose(middle_of(tensor(tone(1000, 16000, 16000))), Tolerance{1e-4}));
  }
}

TEST(Audio, ResamplingRemovesWhatTheNewRateCannotHoldAndKeepsChannelsApart) {
  const Tensor low_and_high = stack({tensor(tone(500, 48000, 4800)), tensor(tone(11000, 48000, 4800))}, 1);
  const Tensor expected = stack({tensor(tone(500, 16000, 1600)), zeros({1600})}, 1);
  EXPECT_THAT(middle_of(io::resample({low_and_high, 48000}, 16000).samples),
              IsClose(middle_of(expected), Tolerance{1e-4}));
}

TEST(Audio, GivesWhatPythonsSoundfileAndSoxrGive) {
  const io::Audio audio = io::load_audio(fixture("audio/sentence.flac"), {.sample_rate = 16000});
  EXPECT_THAT(
      (audio.samples[Slice{5000, 9003}]),
      IsClose(io::load_safetensors(fixture("audio/expected.safetensors")).at("word"), Tolerance{1e-6}));
}

TEST_F(AudioFile, ReadsClipsOfNoSamplesOrOne) {
  write(wav_bytes({}, 8000));
  EXPECT_EQ(io::load_audio(file, {.sample_rate = 16000}).samples.shape(), Shape({0}));
  write(wav_bytes({0.5}, 8000));
  EXPECT_EQ(io::load_audio(file, {.sample_rate = 16000}).samples.shape(), Shape({2}));
}

TEST_F(AudioFile, ReadsAWavThatWasWrittenToAPipe) {
  std::string bytes = wav_bytes({0.25, 0.5}, 8000);
  for (const size_t size_field : {4, 40}) bytes.replace(size_field, 4, "\xff\xff\xff\xff");
  write(bytes);
  EXPECT_THAT(io::load_audio(file).samples, HasValues({0.25, 0.5}));
}

TEST_F(AudioFile, SaysWhyAFileCannotBeRead) {
  EXPECT_ERROR(io::load_audio(file), "load_audio", file.string(), "No such file");
  EXPECT_ERROR(io::load_audio(folder), "it is a folder");
  write("");
  EXPECT_ERROR(io::load_audio(file), "it is empty");
  write("file_name,transcription\nhello.wav,hello\n");
  EXPECT_ERROR(io::load_audio(file), "not audio", "ffmpeg");
  write(wav_bytes({0}, 8000).substr(0, 30));
  EXPECT_ERROR(io::load_audio(file), "damaged");
  write(wav_bytes({0, std::numeric_limits<float>::quiet_NaN()}, 8000));
  EXPECT_ERROR(io::load_audio(file), "NaN");
  write(contents_of(fixture("audio/sentence.flac")).substr(0, 10000));
  EXPECT_ERROR(io::load_audio(file), "damaged");
}

TEST_F(AudioFile, BoundsItsMemory) {
  write(wav_bytes(tone(440, 8000, 100), 8000));
  EXPECT_EQ(io::load_audio(file, {.max_samples = 100}).samples.size(), 100);
  EXPECT_ERROR(io::load_audio(file, {.max_samples = 99}), "more than 99 samples", "max_samples");
  EXPECT_ERROR(io::load_audio(file, {.sample_rate = 16000, .max_samples = 199}), "at 16000 Hz",
               "max_samples");
  for (const int64_t rate : {1, 2'000'000'000}) {
    write(wav_bytes({0, 1}, rate));
    EXPECT_ERROR(io::load_audio(file, {.sample_rate = 16000}), "check that both are in hertz");
  }
}

TEST(Audio, ResampleChecksItsArguments) {
  EXPECT_ERROR(io::resample({zeros({4}), 8000}, 0), "resample", "sample_rate");
  EXPECT_ERROR(io::resample({zeros({4}), 0}, 8000), "the audio's sample_rate");
  EXPECT_ERROR(io::resample({zeros({4, 0}), 8000}, 16000), "[frames, channels]");
  EXPECT_ERROR(io::resample({zeros({4}, DType::i32), 8000}, 16000), "i32");
}

}  // namespace
}  // namespace weft::test
