#include <weft/core/sanitizers.h>

#include <nlohmann/json.hpp>

#include "examples/program.h"

namespace weft::test {
namespace {

class Bench : public ProgramTest {
 protected:
  nlohmann::json measure(const std::string& arguments) const { return run(WEFT_BENCH, arguments).figures(); }
};

/// For tests of resident memory.
class BenchMemory : public Bench {
 protected:
  void SetUp() override {
    if (detail::kAddressSanitizer) GTEST_SKIP() << "AddressSanitizer holds on to freed memory";
  }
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

TEST_F(BenchMemory, TrainingLeavesResidentMemoryFlat) {
  const nlohmann::json record = measure("mlp --steps 200000 --threads 1");

  // A leak of two bytes a step would exceed this.
  EXPECT_NEAR(record.at("rss_quarter_4_mb"), record.at("rss_quarter_1_mb"), 0.25);
}

TEST_F(Bench, RunsOnTheDeviceThatIsNamed) {
  const nlohmann::json reference = measure("mlp --steps 2 --device reference");
  const nlohmann::json cpu = measure("mlp --steps 2");

  EXPECT_EQ(reference.at("device"), "reference");
  EXPECT_GT(reference.at("kernels"), cpu.at("kernels"));  // it fuses nothing
  EXPECT_NEAR(reference.at("loss_last"), cpu.at("loss_last"), 1e-5);
  EXPECT_THAT(run(WEFT_BENCH, "mlp --precision tf32"), failed_with(1, "tf32", "--device cuda"));
  EXPECT_THAT(run(WEFT_BENCH, "mlp --large"), failed_with(1, "--large", "mlp"));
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

TEST_F(BenchMemory, CompilesSoapForAllOfBertWithoutAllocatingIt) {
  const nlohmann::json record = measure("bert_soap --compile-only");

  EXPECT_EQ(record.at("params"), 109'483'778);
  EXPECT_LT(record.at("peak_rss_mb"), 400);
  // The gradients take 418 MiB. The Gram matrices and bases, which are updated in place, take 2,290.
  EXPECT_LT(record.at("arena_mb"), 1200);
}

TEST_F(Bench, TrainsTheUNetOfItsPeers) {
  const nlohmann::json record = measure("unet --side 32 --steps 3");

  EXPECT_EQ(record.at("params"), 7'765'665);
  EXPECT_LT(record.at("loss_last"), record.at("loss_first"));
}

TEST_F(BenchMemory, PlansALargeUNetWithoutAllocatingAnActivation) {
  const nlohmann::json record = measure("unet_memory --compile-only");
  const double activation_mib = 2 * 1000 * 1000 * 64 * 4 / 0x1p20;

  EXPECT_GT(record.at("arena_mb"), 8 * activation_mib);
  EXPECT_LT(record.at("plan_rss_growth_mb"), activation_mib / 4);
}

TEST_F(Bench, ScansAndRecomputesBlocksWithoutChangingTheLoss) {
  const nlohmann::json plain = measure("deep --layers 8 --steps 2");
  const nlohmann::json scanned = measure("deep --layers 8 --steps 2 --scan");
  const nlohmann::json recomputed = measure("deep --layers 8 --steps 2 --remat");

  EXPECT_NEAR(scanned.at("loss_last"), plain.at("loss_last"), 1e-4);
  EXPECT_NEAR(recomputed.at("loss_last"), plain.at("loss_last"), 1e-4);
  EXPECT_LT(recomputed.at("activation_mb"), plain.at("activation_mb"));
}

TEST_F(Bench, CompilesOncePerShape) {
  const nlohmann::json varlen = measure("varlen --layers 1");
  const int64_t cross_attention_params = 4 * 384 * 384 + 6 * 384;

  EXPECT_EQ(varlen.at("params"), 29'555'328 - 3 * (block_params(384) + cross_attention_params));
  EXPECT_EQ(varlen.at("compiles"), 16);
  EXPECT_EQ(measure("shapes --steps 8").at("compiles"), 8);
}

TEST_F(Bench, DecodesEveryPositionWithOneCompile) {
  const nlohmann::json record = measure("decode --layers 1");

  EXPECT_EQ(record.at("params"), 124'439'808 - 11 * block_params(768));
  EXPECT_EQ(record.at("steps"), 64);
  EXPECT_EQ(record.at("compiles"), 1);
}

TEST_F(Bench, TrainsAndDecodesInBf16) {
  const nlohmann::json plain = measure("gpt --layers 1 --steps 1");
  const nlohmann::json mixed = measure("gpt --layers 1 --steps 1 --bf16");

  EXPECT_EQ(mixed.at("precision"), "bf16");
  EXPECT_NE(mixed.at("loss_last"), plain.at("loss_last"));
  EXPECT_NEAR(mixed.at("loss_last"), plain.at("loss_last"), 0.01);
  EXPECT_LT(measure("decode --layers 1 --bf16").at("arena_mb"), 1);
}

TEST_F(Bench, PlansNoCopyOfACapturedWeight) {
  const nlohmann::json record = measure("closure --dim 8192 --steps 1");

  EXPECT_EQ(record.at("weight_mb"), 128);
  EXPECT_LT(record.at("arena_mb"), 1);
}

TEST_F(Bench, BuildsAChainOfAboutTheOpsAskedFor) {
  EXPECT_NEAR(measure("chain --ops 2000").at("ops"), 2000, 100);
}

TEST_F(Bench, SaysWhatArgumentsWouldWork) {
  EXPECT_THAT(run(WEFT_BENCH, "resnet"), failed_with(2, "'resnet'", "mlp, deep, gpt, bert"));
  EXPECT_THAT(run(WEFT_BENCH, ""), failed_with(2, "workload", "--help"));
  EXPECT_THAT(run(WEFT_BENCH, "mlp --layers 2"), failed_with(1, "--layers", "mlp", "it takes --steps"));
  EXPECT_THAT(run(WEFT_BENCH, "closure --weights frozen"), failed_with(1, "'frozen'", "closed or argument"));
}

}  // namespace
}  // namespace weft::test
