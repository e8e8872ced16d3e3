#include <weft/io/safetensors.h>

#include <nlohmann/json.hpp>

#include <cmath>

#include "examples/program.h"

namespace weft::test {
namespace {

using namespace std::string_literals;
using ::testing::HasSubstr;
using ::testing::StartsWith;

std::string repeated(const std::string& text, int count) {
  std::string result;
  for (int i = 0; i < count; ++i) result += text;
  return result;
}

class Transformer : public ProgramTest {
 protected:
  Transformer() { write("pangram.txt", repeated("the quick brown fox jumps over the lazy dog\n", 30)); }

  Finished train(const std::string& arguments) const {
    return run(WEFT_TRANSFORMER,
               "--layers 1 --heads 2 --width 32 --context 16 --batch 8 --steps 3 --sample-bytes 8 --threads "
               "1 --json " +
                   arguments);
  }

  double val_loss(const std::string& arguments) const { return train(arguments).figures().at("val_loss"); }
};

TEST_F(Transformer, LearnsATextAndRecitesIt) {
  const Finished finished = train(
      "--text pangram.txt --steps 200 --learning-rate 0.01 --prompt 'the q' --sample-bytes 38 --temperature "
      "0 --out a/b");

  ASSERT_EQ(finished.status, 0) << finished.err;
  EXPECT_LT(finished.figures().at("val_loss"), 0.2);
  EXPECT_EQ(finished.figures().at("sample"), "the quick brown fox jumps over the lazy dog");
  EXPECT_THAT(read("a/b/loss.svg"), StartsWith("<svg"));
  EXPECT_EQ(io::load_safetensors(in_folder("a/b/model.safetensors")).at("tokens.weight").shape(),
            Shape({28, 32}));
  EXPECT_THAT(io::load_safetensors_metadata(in_folder("a/b/model.safetensors")).at("vocabulary"),
              StartsWith("[10, 32, 97, "));
}

TEST_F(Transformer, TrainsOnTheProjectFromAnyFolder) {
  const Finished finished = train("");

  ASSERT_EQ(finished.status, 0) << finished.err;
  EXPECT_THAT(finished.out,
              ::testing::AllOf(HasSubstr("parameters"), HasSubstr("tokens/s"), HasSubstr("val_loss")));
  EXPECT_TRUE(exists(in_folder("out/transformer/model.safetensors")));
}

TEST_F(Transformer, MeasuresTheSameLossHoweverTheLastBatchIsPadded) {
  const std::string untrained = "--text pangram.txt --learning-rate 0 ";
  const double loss = val_loss(untrained + "--batch 1");

  EXPECT_NEAR(loss, std::log(28), 0.1);
  EXPECT_NEAR(val_loss(untrained + "--batch 7 --dropout 0.5"), loss, 1e-5);
}

TEST_F(Transformer, RepeatsARunGivenItsSeed) {
  const double loss = val_loss("--text pangram.txt --dropout 0.1 --seed 5");

  EXPECT_EQ(val_loss("--text pangram.txt --dropout 0.1 --seed 5"), loss);
  EXPECT_NE(val_loss("--text pangram.txt --dropout 0.1 --seed 6"), loss);
}

TEST_F(Transformer, ReadsAWindowsFileLikeACleanOne) {
  write("clean.txt", repeated("ab\n", 80));
  write("windows.txt", "\xFF\xFE" + repeated("a\0b\0\r\0\n\0"s, 80));

  EXPECT_EQ(val_loss("--text windows.txt"), val_loss("--text clean.txt"));
}

TEST_F(Transformer, NeedsATenthOfTheTextToFillAWindow) {
  write("enough.txt", repeated("a", 170));
  write("short.txt", repeated("a", 169));

  EXPECT_EQ(train("--text enough.txt").status, 0);
  EXPECT_THAT(train("--text short.txt"), failed_with(1, "short.txt", "169 bytes", "needs 170", "--context"));
}

TEST_F(Transformer, RefusesWhatIsNotTextBeforeWritingAnything) {
  write("empty.txt", "");
  write("mark.txt", "\xEF\xBB\xBF");
  write("unmarked.txt", repeated("a\0"s, 400));

  EXPECT_THAT(train("--text missing.txt"), failed_with(1, "missing.txt", "No such file"));
  EXPECT_THAT(train("--text pangram.txt/inside"), failed_with(1, "cannot read 'pangram.txt/inside'"));
  EXPECT_THAT(train("--text ."), failed_with(1, "is a folder", "text file"));
  EXPECT_THAT(train("--text empty.txt"), failed_with(1, "empty.txt", "is empty"));
  EXPECT_THAT(train("--text mark.txt"), failed_with(1, "is empty"));
  EXPECT_THAT(train("--text unmarked.txt"), failed_with(1, "NUL", "UTF-8"));
  EXPECT_FALSE(exists(in_folder("out")));
}

TEST_F(Transformer, RefusesAnUnwritableOutputBeforeTraining) {
  create_directories(in_folder("taken/loss.svg"));

  EXPECT_THAT(train("--out pangram.txt"), failed_with(1, "cannot write 'pangram.txt/", "--out"));
  EXPECT_THAT(train("--out taken"), failed_with(1, "taken/loss.svg", "Is a directory"));
}

TEST_F(Transformer, SaysWhatFlagsWouldWork) {
  EXPECT_THAT(train("--steps 0"), failed_with(2, "--steps", "'0'", "1 or more"));
  EXPECT_THAT(train("--steps 2.5"), failed_with(2, "'2.5'", "whole number"));
  EXPECT_THAT(train("--seed -1"), failed_with(2, "--seed", "'-1'", "0 or more"));
  EXPECT_THAT(train("--dropout nan"), failed_with(2, "'nan'", "from 0 to 1"));
  EXPECT_THAT(train("--text ''"), failed_with(2, "--text", "needs a path"));
  EXPECT_THAT(train("--epochs 3"), failed_with(2, "--epochs", "--help"));
  EXPECT_THAT(train("--heads 5"), failed_with(1, "32 among 5 heads", "divides 32"));
  EXPECT_THAT(train("--text pangram.txt --prompt The"), failed_with(1, "--prompt", "'T'"));
}

TEST_F(Transformer, StopsWhenTrainingDiverges) {
  const Finished finished = train("--text pangram.txt --steps 20 --learning-rate 1e30");

  EXPECT_EQ(finished.status, 1);
  EXPECT_THAT(finished.err, HasSubstr("try a --learning-rate below"));
}

TEST_F(Transformer, ListsItsFlags) {
  const Finished finished = run(WEFT_TRANSFORMER, "--help");

  EXPECT_EQ(finished.status, 0);
  for (const char* flag : {"--seed", "--steps", "--out DIR", "--json", "--text FILE"}) {
    EXPECT_THAT(finished.out, HasSubstr(flag));
  }
}

}  // namespace
}  // namespace weft::test
