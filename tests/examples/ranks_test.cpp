#include <weft/core/ops.h>
#include <weft/io/image.h>
#include <weft/io/safetensors.h>

#include <nlohmann/json.hpp>

#include <csignal>
#include <sstream>

#include "examples/program.h"

// The examples as jobs of real MPI processes.
namespace weft::test {
namespace {

namespace fs = std::filesystem;
using detail::concat;
using ::testing::AllOf;
using ::testing::DoubleNear;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::Pointwise;
using ::testing::SizeIs;

int64_t count_of(const std::string& fragment, const std::string& text) {
  int64_t count = 0;
  for (size_t at = 0; (at = text.find(fragment, at)) != std::string::npos; ++at) ++count;
  return count;
}

class ExampleOnRanks : public ProgramTest {
 protected:
  /// Five windows do not divide evenly.
  static constexpr const char* kTransformer =
      "'" WEFT_TRANSFORMER
      "' --text pangram.txt --layers 1 --heads 2 --width 16 --context 8 --batch 5 --learning-rate 0.01"
      " --sample-bytes 8 --steps 20 --threads 1 --json ";

  ExampleOnRanks() {
    std::string text;
    for (int i = 0; i < 30; ++i) text += "the quick brown fox jumps over the lazy dog\n";
    write("pangram.txt", text);
  }

  /// Runs a shell script in which `$launch N` starts N ranks.
  Finished script(const std::string& commands) const {
    write("script", "export MPIRUN='" WEFT_MPIRUN "'; launch='" WEFT_LAUNCH_RANKS " --offline'\n" + commands);
    return run("timeout", "--kill-after 5 120 bash script");
  }

  Finished launch(int ranks, const std::string& command) const {
    return script(ranks == 1 ? command : concat("exec $launch ", ranks, ' ', command));
  }

  std::vector<double> losses(const std::string& out) const {
    std::istringstream table(read(out + "/metrics.csv"));
    std::vector<double> column;
    std::string line;
    for (std::getline(table, line); std::getline(table, line);)
      column.push_back(std::stod(line.substr(line.find(',') + 1)));
    return column;
  }

  /// `command` takes 20 steps. `figure` is one of those that it ends with.
  void expect_as_one_process(const std::string& command, const std::string& figure) const {
    const Finished alone = launch(1, command + " --out 1");
    ASSERT_THAT(losses("1"), SizeIs(20)) << alone.err;
    for (const int ranks : {2, 4}) {
      SCOPED_TRACE(concat(ranks, " ranks"));
      const std::string out = std::to_string(ranks);
      const Finished job = launch(ranks, concat(command, ranks == 4 ? " --shard" : "", " --out ", out));
      ASSERT_EQ(job.status, 0) << job.err;
      EXPECT_THAT(losses(out), Pointwise(DoubleNear(1e-4), losses("1")));
      EXPECT_NEAR(job.figures().at(figure), alone.figures().at(figure), 1e-4);
      EXPECT_EQ(count_of("\n", job.out), count_of("\n", alone.out)) << job.out;
      EXPECT_EQ(count_of("20/20", job.err), 1) << job.err;
      // A checkpoint has a copy from each rank of whatever differs between them by as much as a bit.
      for (const auto& [name, value] :
           io::load_safetensors(in_folder(out + "/checkpoints/step-00000020.safetensors")))
        EXPECT_THAT(name, Not(HasSubstr("__rank_")));
    }
  }

  /// Starts two ranks, and runs `action` once they have saved step 10. `$rank1` is the second's process.
  Finished disturb(const std::string& action) const {
    return script(concat(R"(
      set -m
      $launch 2 bash -c 'echo $$ >pid$OMPI_COMM_WORLD_RANK; exec "$@"' - )",
                         kTransformer,
                         R"( --dropout 0.1 --shard --steps 1000000 --save-every 10 --keep 1000000 --out run &
      until [[ -e run/checkpoints/step-00000010.safetensors ]] || ! kill -0 $!; do sleep 0.01; done 2>/dev/null
      rank1=$(<pid1)
      SECONDS=0
      )",
                         action, R"(
      wait $!
      status=$?
      ((SECONDS < 30)) && exit $status)"));
  }

  int64_t newest_step(const std::string& out) const {
    int64_t newest = 0;
    for (const fs::path& file : fs::directory_iterator(in_folder(out + "/checkpoints"))) {
      if (file.extension() == ".safetensors")
        newest = std::max<int64_t>(newest, std::stoll(file.stem().string().substr(std::size("step"))));
    }
    return newest;
  }
};

TEST_F(ExampleOnRanks, TransformerMatchesOneProcess) { expect_as_one_process(kTransformer, "val_loss"); }

TEST_F(ExampleOnRanks, TransformerMatchesOneProcessIfARankHasNoWindow) {
  launch(1, concat(kTransformer, "--batch 1 --out 1"));
  const Finished job = launch(2, concat(kTransformer, "--batch 1 --out 2"));
  EXPECT_THAT(losses("2"), AllOf(SizeIs(20), Pointwise(DoubleNear(1e-4), losses("1")))) << job.err;
}

#ifdef WEFT_UNET
TEST_F(ExampleOnRanks, UnetMatchesOneProcess) {
  fs::create_directories(in_folder("data/images"));
  fs::create_directories(in_folder("data/masks"));
  // The second is smaller than a crop, so the ranks count different numbers of pixels.
  for (const int64_t side : {20, 11}) {
    const Tensor image = random::uniform(random::key(side), {side, side});
    io::save_png(in_folder(concat("data/images/", side, ".png")), image);
    io::save_png(in_folder(concat("data/masks/", side, ".png")), image > 0.7);
  }
  // One of four ranks has no crop.
  expect_as_one_process(
      "'" WEFT_UNET
      "' --data data --eval data --base 4 --depth 1 --crop 16 --batch 3 --steps 20 --threads 1 --json",
      "train_loss");
}
#endif

#ifdef WEFT_BERT
TEST_F(ExampleOnRanks, BertMatchesOneProcess) {
  fs::copy(WEFT_PRETRAINED_FIXTURES "/bert_classifier", in_folder("tiny"));
  write("tiny/vocab.txt", "[UNK]\n[CLS]\n[SEP]\ngood\nbad\nfilm\n");
  std::string rows = "text,label\n";
  for (int row = 0; row < 11; ++row) {
    for (int word = 0; word < row % 4; ++word) rows += "film ";
    rows += row % 3 == 0 ? "good,yes\n" : "bad,no\n";
  }
  write("train.csv", rows);
  // Each epoch ends with a batch of one text. The ranks pad their texts to different lengths.
  expect_as_one_process("'" WEFT_BERT
                        "' --model tiny --train train.csv --eval train.csv --dropout 0 --batch 5"
                        " --learning-rate 0.01 --steps 20 --threads 1 --json",
                        "accuracy");
}
#endif

TEST_F(ExampleOnRanks, ResumesOnAnotherNumberOfRanks) {
  launch(1, concat(kTransformer, "--out whole"));
  launch(2, concat(kTransformer, "--shard --save-every 10 --out run"));
  fs::remove(in_folder("run/checkpoints/step-00000020.safetensors"));

  const Finished resumed = launch(3, concat(kTransformer, "--shard --resume --out run"));

  EXPECT_THAT(resumed.out, HasSubstr("resumed after step 10")) << resumed.err;
  EXPECT_THAT(losses("run"), AllOf(SizeIs(20), Pointwise(DoubleNear(1e-4), losses("whole"))));
}

TEST_F(ExampleOnRanks, EndsIfARankIsKilledAndResumesFromTheLastCheckpoint) {
  const Finished killed = disturb("kill -KILL $rank1");
  ASSERT_EQ(killed.status, 128 + SIGKILL) << killed.err;
  const int64_t saved = newest_step("run");
  std::vector<double> before = losses("run");
  before.resize(saved);

  const Finished resumed =
      launch(2, concat(kTransformer, "--dropout 0.1 --shard --resume --out run --steps ", saved + 5));

  ASSERT_EQ(resumed.status, 0) << resumed.err;
  EXPECT_THAT(resumed.out, HasSubstr(concat("resumed after step ", saved, ' ')));
  std::vector<double> after = losses("run");
  EXPECT_THAT(after, SizeIs(saved + 5));
  after.resize(saved);
  EXPECT_EQ(after, before);
}

TEST_F(ExampleOnRanks, ResumesBitForBitWithDropoutAndShardedSoap) {
  const std::string command = concat(kTransformer, "--dropout 0.1 --optimizer soap --save-every 7 ");
  launch(2, command + "--out whole");
  launch(2, command + "--shard --out run");
  for (const char* step : {"14", "20"})
    ASSERT_TRUE(fs::remove(in_folder(concat("run/checkpoints/step-000000", step, ".safetensors"))));

  EXPECT_THAT(launch(2, command + "--shard --resume --out run").out, HasSubstr("resumed after step 7"));

  EXPECT_THAT(losses("run"), AllOf(SizeIs(20), losses("whole")));
  EXPECT_TRUE(read("run/model.safetensors") == read("whole/model.safetensors"));
}

TEST_F(ExampleOnRanks, SavesAndStopsIfOneRankIsAskedTo) {
  const Finished stopped = disturb("kill -TERM $rank1");

  EXPECT_EQ(stopped.status, 128 + SIGTERM);
  EXPECT_EQ(count_of(concat("stopped after step ", newest_step("run"), ' '), stopped.err), 1) << stopped.err;
  EXPECT_THAT(losses("run"), SizeIs(newest_step("run")));
}

TEST_F(ExampleOnRanks, NamesTheRankThatFails) {
  const auto with_on_rank_1 = [&](const std::string& flags) {
    return launch(2, concat("bash -c '((OMPI_COMM_WORLD_RANK == 0)) || set -- \"$@\" ", flags,
                            "; exec \"$@\"' - ", kTransformer));
  };
  const Finished unread = with_on_rank_1("--text missing.txt");
  EXPECT_EQ(unread.status, 1);
  EXPECT_THAT(unread.err, AllOf(HasSubstr("transformer, rank 1: "), HasSubstr("missing.txt")));

  const Finished wider = with_on_rank_1("--width 32");
  EXPECT_EQ(wider.status, 1);
  EXPECT_THAT(wider.err, AllOf(HasSubstr("models differ"), HasSubstr("tokens.weight")));
}

TEST_F(ExampleOnRanks, BenchReportsEachRanksOptimizerMemory) {
  const std::string command = "'" WEFT_BENCH "' deep --layers 8 --threads 1 --steps 2";
  const nlohmann::json whole = launch(2, command).figures();
  const nlohmann::json sharded = launch(2, command + " --sharded").figures();
  const double moments_mib = 2 * 4 * whole.at("params").get<double>() / 0x1p20;

  EXPECT_EQ(whole.at("ranks"), 2);
  EXPECT_NEAR(whole.at("optimizer_mb"), moments_mib, 0.002);
  EXPECT_NEAR(sharded.at("optimizer_mb"), moments_mib / 2, moments_mib / 50);
  EXPECT_NEAR(sharded.at("optimizer_mb_min"), moments_mib / 2, moments_mib / 50);
  EXPECT_EQ(sharded.at("loss_last"), whole.at("loss_last"));
  EXPECT_THAT(launch(2, "'" WEFT_BENCH "' mlp"), failed_with(1, "got 2 ranks, but mlp runs on one"));
}

TEST_F(ExampleOnRanks, RefusesIfItWouldOnlyRunTwice) {
  const Finished refused = launch(2, "'" WEFT_CUSTOM_OPTIMIZER "'");

  EXPECT_THAT(refused, failed_with(1, "runs in one process, but was launched as 2"));
  EXPECT_FALSE(exists(in_folder("out")));
}

}  // namespace
}  // namespace weft::test
