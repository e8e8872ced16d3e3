#include <weft/io/safetensors.h>

#include <nlohmann/json.hpp>

#include "examples/program.h"
#include "io/files.h"
#include "speech/sounds.h"
#include "support/matchers.h"
#include "support/speech/spoken_words.h"

namespace weft::test {
namespace {

using detail::concat;
using testing::HasSubstr;

/// A folder with six tones and a table that names them, and a random Whisper that hears a second at a time.
class WhisperExample : public ProgramTest {
 protected:
  WhisperExample() {
    std::filesystem::create_directory(in_folder("data"));
    // The model's generation config lets no text begin with "low" or "high".
    std::string table = "file_name,transcription\n";
    for (int i = 0;
         const char* text : {"low", "low low", "low low low", "high", "high high", "high high high"}) {
      write(concat("data/", i, ".wav"), wav_bytes(tone(i < 3 ? 300 : 3000, 8000, 2000 * (i % 3 + 1)), 8000));
      table += concat(i++, ".wav,how ", text, '\n');
    }
    write("data/clips.csv", table);
  }

  Finished whisper(const std::string& flags, const std::string& model = fixture("small_whisper")) const {
    return run(WEFT_WHISPER, concat("--threads 1 --model '", model, "' ", flags));
  }

  nlohmann::json figures_of(const std::string& flags,
                            const std::string& model = fixture("small_whisper")) const {
    const Finished finished = whisper(flags + " --json", model);
    EXPECT_EQ(finished.status, 0) << finished.err;
    return finished.figures();
  }

  Finished train_on(std::string_view table) const {
    write("data/other.csv", table);
    return whisper("--train data/other.csv --language en");
  }
};

TEST_F(WhisperExample, TrainsOnlyTheEmbeddingOnTextsOfVaryingLength) {
  const auto figures = figures_of(
      "--train data/clips.csv --eval data/clips.csv --language de --batch 2 --epochs 40 --learning-rate 0.1 "
      "--save-every 1000");
  EXPECT_LT(figures["loss_after"], figures["loss_before"].get<double>() / 4);
  EXPECT_LT(figures["wer_after"], figures["wer_before"]);
  EXPECT_EQ(figures["step_shapes"], 3);
  EXPECT_EQ(figures["encoder_runs"], 6);
  EXPECT_GT(figures["compile_share"], 0);
  EXPECT_THAT(read("out/whisper/metrics.csv"), testing::StartsWith("step,loss\n1,"));
  EXPECT_THAT(read("out/whisper/transcripts_after.csv"), HasSubstr(R"("data/0.wav","how low","how low)"));

  const State trained = io::load_safetensors(in_folder("out/whisper/model/model.safetensors"));
  for (const auto& [name, value] : io::load_safetensors(fixture("small_whisper/model.safetensors"))) {
    EXPECT_EQ(testing::Value(trained.at(name), IsExactly(value)), name != "model.decoder.embed_tokens.weight")
        << name;
  }

  const auto again = figures_of("--eval data/clips.csv", "out/whisper/model");
  EXPECT_EQ(again["language"], "de");
  EXPECT_EQ(again["loss"], figures["loss_after"]);
  EXPECT_EQ(again["wer"], figures["wer_after"]);
}

TEST_F(WhisperExample, NeitherResumingNorAFullCacheChangesTheResult) {
  const std::string flags =
      "--train data/clips.csv --language en --batch 3 --steps 4 --save-every 2 --learning-rate 0.1";
  EXPECT_EQ(figures_of(flags)["encoder_runs"], 6);
  const std::string weights = read("out/whisper/model/model.safetensors");

  std::filesystem::remove_all(in_folder("out/whisper/model"));
  std::filesystem::remove(
      std::ranges::max(std::filesystem::directory_iterator(in_folder("out/whisper/checkpoints"))));
  EXPECT_THAT(whisper(flags + " --resume").out, HasSubstr("resumed after step 2"));
  EXPECT_EQ(read("out/whisper/model/model.safetensors"), weights);

  EXPECT_EQ(figures_of(flags + " --cache-mb 0 --out uncached")["encoder_runs"], 12);
  EXPECT_EQ(read("uncached/model/model.safetensors"), weights);
}

TEST_F(WhisperExample, ReadsTablesAsPeopleSaveThem) {
  write("plain.csv", "file_name,transcription\ndata/0.wav,\"low, low\"\ndata/3.wav,high\n");
  const auto loss = figures_of("--eval plain.csv")["loss"];
  for (const char* table : {"\xEF\xBB\xBFMy clips\r\n\r\nSpeaker;Sentence;Path\r\nA;low, "
                            "low;data\\0.wav\r\nB;high;data\\3.wav\r\n",
                            "low, low\tdata/0.wav\nhigh\tdata/3.wav\n",
                            R"({"audio_filepath": "data/0.wav", "duration": 0.25, "text": "low, low"})"
                            "\n"
                            R"({"audio_filepath": "data/3.wav", "duration": 0.25, "text": "high"})"}) {
    write("table", table);
    EXPECT_EQ(figures_of("--eval table")["loss"], loss) << table;
  }
  write("table", "a,b,c\nx,data/0.wav,\"low, low\"\ny,data/3.wav,high\n");
  EXPECT_EQ(figures_of("--eval table --audio-column b --text-column 3")["loss"], loss);
}

TEST_F(WhisperExample, NamesTheRowThatItCannotUse) {
  const std::string start = "file_name,transcription\n0.wav,low\n";
  write("data/long.wav", wav_bytes(tone(300, 8000, 12000), 8000));
  write("data/empty.wav", wav_bytes({}, 8000));
  EXPECT_THAT(train_on(start + "9.wav,low\n"), failed_with(1, "line 3", "data/9.wav", "No such file"));
  EXPECT_THAT(train_on(start + "1.wav,\n"), failed_with(1, "line 3 has no transcript"));
  EXPECT_THAT(train_on(start + "long.wav,low\n"), failed_with(1, "line 3", "lasts 1.50 s", "split it"));
  EXPECT_THAT(train_on(start + "empty.wav,low\n"), failed_with(1, "line 3", "no sound"));
  EXPECT_THAT(train_on(start + "1.wav," + std::string(28, 'x')),
              failed_with(1, "line 3", "29 tokens", "only 28"));
  EXPECT_THAT(train_on("file_name,speaker,words\n0.wav,A,low\n"),
              failed_with(1, "--text-column", "3 \"words\""));
}

TEST_F(WhisperExample, PrintsTheTextOfARecordingOfAnyLength) {
  // It begins as the recorded case "long.0" does.
  const Finished finished = whisper(concat("--transcribe '", fixture("audio/sentence.flac").string(), "'"));
  EXPECT_EQ(finished.status, 0) << finished.err;
  EXPECT_THAT(finished.out, testing::MatchesRegex("inH[A-Za-z ]+\n"));
}

TEST_F(WhisperExample, SaysWhatToDoInstead) {
  EXPECT_THAT(whisper(""), failed_with(1, "--transcribe FILE", "--train FILE"));
  EXPECT_THAT(whisper("--transcribe data/clips.csv"), failed_with(1, "not audio", "ffmpeg"));
  EXPECT_THAT(whisper("--transcribe data/0.wav --language Deutsch"), failed_with(1, "Deutsch", "de, en, zh"));
}

TEST(SpokenWords, LeaveOutCaseAndPunctuation) {
  EXPECT_EQ(support::spoken_words("Don't, don’t!"), "dont  dont ");
  EXPECT_EQ(support::spoken_words("¿QUÉ? Straße well-known 7"), " qué  strasse well known 7");
  EXPECT_EQ(support::spoken_words(""), "");
}

}  // namespace
}  // namespace weft::test
