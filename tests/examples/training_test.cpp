#include <nlohmann/json.hpp>

#include <csignal>

#include "examples/program.h"
#include "support/metrics_file.h"

namespace weft::test {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::StartsWith;

class TrainingExample : public ProgramTest {
 protected:
  TrainingExample() {
    std::string text;
    for (int i = 0; i < 30; ++i) text += "the quick brown fox jumps over the lazy dog\n";
    write("pangram.txt", text);
  }

  /// Runs a shell script in which `$train` is a small training run.
  Finished script(const std::string& commands) const {
    write("script",
          "train='" WEFT_TRANSFORMER
          " --text pangram.txt --layers 1 --heads 2 --width 16 --context 8 --batch 4 --dropout 0.1 --steps 12"
          " --sample-bytes 8 --threads 1 --json --out run'\n" +
              commands);
    return run("bash", "script");
  }

  Finished train(const std::string& arguments) const { return script("$train " + arguments); }

  void expect_same_results(const std::string& first, const std::string& second) const {
    for (const char* name : {"/model.safetensors", "/metrics.csv", "/loss.svg"}) {
      EXPECT_FALSE(read(first + name).empty());
      EXPECT_TRUE(read(first + name) == read(second + name)) << name;
    }
  }
};

TEST_F(TrainingExample, SavesOnCtrlCAndGoesOnFromThere) {
  const Finished stopped = script(R"(
    set -m
    $train --steps 1000000 &
    until [[ $(wc -l <run/metrics.csv) -gt 3 ]] || ! kill -0 $!; do sleep 0.01; done 2>/dev/null
    kill -INT $!
    wait $!)");
  ASSERT_EQ(stopped.status, 128 + SIGINT) << stopped.err;
  const std::string table = read("run/metrics.csv");
  const std::string step = std::to_string(std::ranges::count(table, '\n') - 1);
  EXPECT_THAT(stopped.err, AllOf(HasSubstr("stopped after step " + step), HasSubstr("--resume")));

  const Finished resumed = train("--resume --steps " + step);

  EXPECT_THAT(resumed.out, HasSubstr("resumed after step " + step));
  EXPECT_THAT(resumed.err, HasSubstr("--steps was '1000000'"));
  EXPECT_EQ(resumed.status, 0);
  EXPECT_EQ(read("run/metrics.csv"), table);
}

TEST_F(TrainingExample, RepeatsTheStepsOfADamagedCheckpointWithoutRepeatingRows) {
  const Finished whole = train("--out whole");
  train("--save-every 5");
  fs::resize_file(in_folder("run/checkpoints/step-00000012.safetensors"), 1000);

  const Finished resumed = train("--resume");

  EXPECT_THAT(resumed.err, HasSubstr("step-00000012.safetensors\" is damaged"));
  EXPECT_THAT(resumed.out, HasSubstr("resumed after step 10"));
  EXPECT_THAT(read("run/metrics.csv"), StartsWith("step,loss,val_loss\n1,"));
  expect_same_results("whole", "run");
  EXPECT_EQ(resumed.figures().at("sample"), whole.figures().at("sample"));
}

TEST_F(TrainingExample, StopsAtAFullDiskAndNamesTheCheckpointThatIsLeft) {
  train("--steps 4");

  const Finished failed = script("ulimit -f 8; $train --resume");

  EXPECT_EQ(failed.status, 1);
  EXPECT_THAT(failed.err, HasSubstr("the checkpoint of step 4 is still usable"));
  EXPECT_THAT(train("--resume").out, HasSubstr("resumed after step 4"));
}

TEST_F(TrainingExample, KeepsAnEarlierRunWhenResumeIsForgotten) {
  EXPECT_THAT(train("--resume").err, HasSubstr("no checkpoint in 'run/checkpoints'"));
  const std::string table = read("run/metrics.csv");

  EXPECT_THAT(train("--steps 2").err, HasSubstr("earlier-run-1"));

  EXPECT_TRUE(exists(in_folder("run/checkpoints/earlier-run-1/step-00000012.safetensors")));
  EXPECT_EQ(read("run/checkpoints/earlier-run-1/metrics.csv"), table);
  EXPECT_EQ(std::ranges::count(read("run/metrics.csv"), '\n'), 3);
}

TEST_F(TrainingExample, RefusesToResumeWhatDoesNotFitAndChangesNothing) {
  train("");
  const std::string table = read("run/metrics.csv");

  EXPECT_THAT(train("--resume --width 32").err,
              AllOf(HasSubstr("model.tokens.weight"), HasSubstr("32] here")));
  EXPECT_THAT(train("--resume --steps 5").err, HasSubstr("give --steps 12 or more"));
  EXPECT_EQ(read("run/metrics.csv"), table);
}

TEST_F(TrainingExample, RunsOnTheDeviceThatIsNamed) {
  EXPECT_NEAR(train("--device reference --steps 2").figures().at("val_loss"),
              train("--steps 2").figures().at("val_loss"), 1e-4);
  EXPECT_THAT(train("--device gpu"), failed_with(2, "--device", "'gpu'", "cuda:N"));
  EXPECT_THAT(train("--device cuda:999"), failed_with(1, "cuda:999"));
}

using MetricsFile = ProgramTest;

TEST_F(MetricsFile, ReadsBackATableFromASpreadsheetOrAKilledRun) {
  write("saved.csv", "\xEF\xBB\xBFstep,a,b\r\n1,0.5,\r\n\r\n2,,1E-3\r\n3,7,7");
  write("german.csv", "B; \"Step\" ;a;\r;1;\"0,5\";\r \r0,001;2;;\r");
  write("killed.csv", "step,a,b\n1,0.5,\n2,,0.001\n1");

  support::MetricsFile(in_folder("saved.csv"), {"a", "b"}, 2).add({3, {0.25, std::nullopt}});
  support::MetricsFile(in_folder("german.csv"), {"a", "b"}, 2).add({3, {0.25, std::nullopt}});
  support::MetricsFile(in_folder("killed.csv"), {"a", "b"}, 10).add({3, {0.25, std::nullopt}});

  EXPECT_EQ(read("saved.csv"), "step,a,b\n1,0.5,\n2,,0.001\n3,0.25,\n");
  EXPECT_EQ(read("german.csv"), read("saved.csv"));
  EXPECT_EQ(read("killed.csv"), read("saved.csv"));
}

TEST_F(MetricsFile, KeepsAnotherTableAndWritesNamesAsText) {
  write("metrics.csv", "mine");

  const support::MetricsFile file(in_folder("metrics.csv"), {"=1+1", "a,\"b\""}, 0);

  EXPECT_EQ(read("metrics.csv"), "step,'=1+1,\"a,\"\"b\"\"\"\n");
  EXPECT_EQ(read("metrics-1.csv"), "mine");
}

}  // namespace
}  // namespace weft::test
