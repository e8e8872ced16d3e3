#include <nlohmann/json.hpp>

#include "examples/program.h"

namespace weft::test {
namespace {

class Bench : public ProgramTest {
 protected:
  nlohmann::json measure(const std::string& arguments) const { return run(WEFT_BENCH, arguments).figures(); }
};

/// Attention's four projections, the feed-forward pair of four times the width, and two norms.
constexpr int64_t block_params(int64_t width) { return 12 * width * width + 13 * width; }

TEST_F(Bench, ReportsTheFieldsThatItsPeersDo) {
  const nlohmann::json record = measure("mlp --steps 50 --threads 1");

  for (const char* field : {"workload",       "peer",
                            "mode",           "version",
                            "threads",        "params",
                            "first_step_s",   "compile_s",
                            "steps",          "step_ms_min",
                            "step_ms_median", "step_ms_p99",
                            "step_ms_max",    "steps_over_5x_median",
                            "gc_ms_max",      "loss_first",
                            "loss_last",      "compiles",
                            "peak_rss_mb",    "malloc"}) {
    EXPECT_TRUE(record.contains(field)) << field;
  }
  EXPECT_EQ(record.at("params"), 97);
  EXPECT_EQ(record.at("steps"), 50);
  EXPECT_EQ(record.at("compiles"), 1);
  EXPECT_LT(record.at("loss_last"), record.at("loss_first"));
}

TEST_F(Bench, StopsAfterOneStepWhenTimeIsUp) {
  const nlohmann::json record = measure("deep --seconds 0");

  EXPECT_EQ(record.at("steps"), 1);
  EXPECT_EQ(record.at("layers"), 48);
  EXPECT_EQ(record.at("params"), 618'560);
}

TEST_F(Bench, BuildsTheLargeModelsAtTheirStatedSizes) {
  EXPECT_EQ(measure("gpt --layers 1 --steps 1").at("params"), 10'844'160 - 5 * block_params(384));
  EXPECT_EQ(measure("bert --layers 1 --steps 1").at("params"), 109'483'778 - 11 * block_params(768));
}

TEST_F(Bench, SaysWhatArgumentsWouldWork) {
  EXPECT_THAT(run(WEFT_BENCH, "resnet"), failed_with(2, "'resnet'", "mlp, deep, gpt, bert"));
  EXPECT_THAT(run(WEFT_BENCH, ""), failed_with(2, "workload", "--help"));
  EXPECT_THAT(run(WEFT_BENCH, "mlp --layers 2"), failed_with(1, "--layers", "fixed depth"));
}

}  // namespace
}  // namespace weft::test
