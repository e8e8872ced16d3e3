#include <nlohmann/json.hpp>

#include "examples/program.h"
#include "support/named_optimizer.h"

namespace weft::test {
namespace {

using ::testing::HasSubstr;

class OptimizerExamples : public ProgramTest {
 protected:
  OptimizerExamples() {
    std::string text;
    for (int i = 0; i < 30; ++i) text += "the quick brown fox jumps over the lazy dog\n";
    write("pangram.txt", text);
  }

  Finished train(const std::string& program, const std::string& arguments) const {
    return run(program,
               "--text pangram.txt --layers 1 --heads 2 --width 32 --context 16 --batch 8 --threads 1 "
               "--save-every 1000 --json --out out " +
                   arguments);
  }

  /// The text has 28 kinds of byte, and knowing only how common each is gives a loss of 3.1.
  static constexpr double kLossFromFrequencies = 3.1;
};

TEST_F(OptimizerExamples, TheTransformerLearnsWithEachOptimizer) {
  for (const std::string& name : support::optimizer_names()) {
    const Finished finished = train(WEFT_TRANSFORMER, "--steps 400 --sample-bytes 0 --optimizer " + name);

    ASSERT_EQ(finished.status, 0) << name << ": " << finished.err;
    EXPECT_LT(finished.figures().at("val_loss"), kLossFromFrequencies - 0.5) << name;
  }
}

TEST_F(OptimizerExamples, ACustomOptimizerLearnsWithLessStateThanAdam) {
  const Finished finished = train(WEFT_CUSTOM_OPTIMIZER, "--steps 200 --rank 4 --learning-rate 0.01");

  ASSERT_EQ(finished.status, 0) << finished.err;
  EXPECT_LT(finished.figures().at("val_loss"), 0.5);
  EXPECT_LT(finished.figures().at("optimizer_state"), finished.figures().at("params"));
}

TEST_F(OptimizerExamples, TheRaceIsReportedPlottedAndResumed) {
  const Finished finished = train(WEFT_OPTIMIZERS, "--steps 20 --rates 2");
  const Finished resumed = train(WEFT_OPTIMIZERS, "--steps 20 --rates 2 --resume");

  ASSERT_EQ(finished.status, 0) << finished.err;
  const nlohmann::json figures = finished.figures();
  EXPECT_EQ(figures.at("adamw_rate"), 0.003);
  EXPECT_EQ(figures.at("target_loss"), figures.at("adamw_val_loss"));
  EXPECT_EQ(figures.at("adamw_steps"), 20);
  EXPECT_GT(figures.at("adamw_seconds"), 0);
  EXPECT_THAT(read("out/loss_by_step.svg"), HasSubstr(">soap, rate 0.003<"));
  EXPECT_THAT(read("out/loss_by_second.svg"), HasSubstr(">seconds<"));
  ASSERT_EQ(resumed.status, 0) << resumed.err;
  EXPECT_EQ(resumed.figures(), figures);
}

TEST_F(OptimizerExamples, ARaceThatDivergesAtEveryRateSaysSo) {
  const Finished finished = train(WEFT_OPTIMIZERS, "--steps 20 --rates 1 --lowest-rate 1e30");

  EXPECT_EQ(finished.status, 1);
  EXPECT_THAT(finished.err, HasSubstr("adamw diverged at every rate"));
}

}  // namespace
}  // namespace weft::test
