#include <weft/core/error.h>

#include <nlohmann/json.hpp>

#include "examples/program.h"
#include "speech/sounds.h"

// The examples of pretrained models with --device cuda, linked to the double, on the tests' tiny models.
namespace weft::test {
namespace {

using detail::concat;

class PretrainedExamples : public ProgramTest {
 protected:
  struct Figures {
    nlohmann::json actual;
    nlohmann::json expected;
  };

  /// Makes "model", from a folder under tests/.
  void copy_model(const std::string& folder) const {
    std::filesystem::copy(concat(WEFT_TESTS, '/', folder), in_folder("model"));
  }

  Figures on_double_and_reference(const std::string& example, const std::string& flags) const {
    const auto figures_on = [&](const std::string& device) {
      const Finished finished = run(concat(WEFT_PROGRAMS, '/', example, "_on_double"),
                                    concat("--model model --json --device ", device, ' ', flags));
      EXPECT_EQ(finished.status, 0) << finished.out << finished.err;
      return finished.figures();
    };
    return {.actual = figures_on("cuda"), .expected = figures_on("reference")};
  }

  Figures train_bert(const std::string& flags) const {
    copy_model("pretrained/fixtures/bert_classifier");
    write("model/vocab.txt", "[PAD]\n[UNK]\n[CLS]\n[SEP]\nfine\nawful\nfilm\n");
    write("train.csv", "text,label\nfine,yes\nawful film,no\nfine fine film,yes\nawful,no\n");
    return on_double_and_reference("bert", "--train train.csv --eval train.csv --batch 2 --steps 4 " + flags);
  }
};

TEST_F(PretrainedExamples, Gpt2WritesTheReferencesText) {
  copy_model("pretrained/fixtures/gpt2");
  const auto [actual, expected] = on_double_and_reference("gpt2", "--prompt Hello --tokens 8");
  EXPECT_EQ(actual.at("new_tokens"), 8);
  EXPECT_EQ(actual.at("text"), expected.at("text"));
}

TEST_F(PretrainedExamples, BertTrainsAsOnTheReference) {
  const auto [actual, expected] = train_bert("--learning-rate 0.01");
  EXPECT_NEAR(actual.at("train_loss"), expected.at("train_loss"), 1e-4);
  EXPECT_EQ(actual.at("accuracy"), expected.at("accuracy"));
}

TEST_F(PretrainedExamples, BertTrainsAdaptersUnderAutocastAsOnTheReference) {
  const auto [actual, expected] = train_bert("--lora --bf16");
  EXPECT_NEAR(actual.at("train_loss"), expected.at("train_loss"), 1.0 / 128);  // bf16's spacing at 1
}

TEST_F(PretrainedExamples, WhisperTrainsAsOnTheReference) {
  copy_model("speech/fixtures/small_whisper");
  write("low.wav", wav_bytes(tone(300, 8000, 2000), 8000));
  write("high.wav", wav_bytes(tone(3000, 8000, 4000), 8000));
  write("clips.csv", "file_name,transcription\nlow.wav,how low\nhigh.wav,how high high\n");
  const auto [actual, expected] = on_double_and_reference(
      "whisper", "--train clips.csv --eval clips.csv --language de --batch 2 --steps 2 --learning-rate 0.1");
  for (const char* figure : {"loss_before", "loss_after", "wer_after"})
    EXPECT_NEAR(actual.at(figure), expected.at(figure), 1e-4) << figure;
}

}  // namespace
}  // namespace weft::test
