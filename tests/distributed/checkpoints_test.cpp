#include <weft/io/checkpoint.h>
#include <weft/nn/metrics.h>
#include <weft/optim/optimizers.h>
#include <weft/optim/rules.h>
#include <weft/optim/soap.h>

#include "distributed/regression.h"
#include "io/files.h"

namespace weft::test {
namespace {

namespace fs = std::filesystem;
using namespace distributed;
using namespace optim;

/// Each rank has a folder of its own, as if it were on a host with its own disk.
class CheckpointOnRanks : public InTemporaryFolder {
 protected:
  /// Between updates, each rank holds gradients that the others lack.
  static Regression start(const Group& ranks) {
    return {ranks,
            chain(accumulate(2), average_gradients(ranks), sharded(soap({.precondition_frequency = 2})))};
  }
  static io::CheckpointParts parts_of(Regression& run) {
    return {{"model", run.model}, {"optimizer", run.optimizer}};
  }
  static void train(Regression& run, int64_t first, int64_t end) {
    for (int64_t step = first; step < end; ++step) run.step(step);
  }

  /// Stops halfway through an accumulation.
  void expect_resumes(const Group& saving, const Group& loading, Tolerance tolerance) {
    if (saving == group || group.rank() == 0) {
      Regression before = start(saving);
      train(before, 0, 5);
      io::save_checkpoint(file, parts_of(before), {{"note", "halfway"}}, saving);
    }
    EXPECT_EQ(exists(file), group.rank() == 0);
    if (loading != group && group.rank() != 0) return;

    Regression resumed = start(loading);
    EXPECT_EQ(io::load_checkpoint(file, parts_of(resumed), loading), (io::Metadata{{"note", "halfway"}}));
    train(resumed, 5, 10);
    Regression unbroken = start(loading);
    train(unbroken, 0, 10);
    expect_close(state(resumed.model), state(unbroken.model), tolerance);
  }

  const Group group = world();
};

TEST_F(CheckpointOnRanks, ResumesExactlyOnAsManyRanks) { expect_resumes(group, group, kExact); }

TEST_F(CheckpointOnRanks, ResumesInOneProcess) { expect_resumes(group, Group(), {1e-4}); }

TEST_F(CheckpointOnRanks, ResumesFromOneProcess) { expect_resumes(Group(), group, {1e-4}); }

TEST_F(CheckpointOnRanks, KeepsAMetricsTotalsWhateverTheNumberOfRanks) {
  const nn::ConfusionMatrix counted(1);
  const Tensor labels = own_rows(zeros({5}, DType::i32), group);
  counted.update(labels, labels);
  io::save_checkpoint(file, counted, {}, group);

  const nn::ConfusionMatrix loaded(1);
  io::load_checkpoint(file, loaded, group);
  EXPECT_THAT(loaded.value(), IsExactly(counted.value()));

  if (group.rank() == 0) {
    io::load_checkpoint(file, loaded);
    EXPECT_THAT(loaded.value(), HasValues({5}));
    io::save_checkpoint(file, loaded);
  }
  io::load_checkpoint(file, loaded, group);
  EXPECT_THAT(pooled(loaded, group).value(), HasValues({5}));
}

TEST_F(CheckpointOnRanks, KeepsApartStreamsThatWereSeededByRank) {
  const Rngs rngs(group.rank());
  const Tensor first_key = clone(rngs)();
  if (group.rank() == 0) io::save_checkpoint(file, rngs);
  io::load_checkpoint(file, rngs, group);
  EXPECT_THAT(rngs(), IsExactly(first_key));
}

TEST_F(CheckpointOnRanks, PassesOverADamagedFileOnEveryRank) {
  int warnings = 0;
  const io::CheckpointOptions options{.warn = [&](const std::string&) { ++warnings; }, .group = group};
  Regression run = start(group);
  io::Checkpoints checkpoints(folder, options);
  EXPECT_FALSE(checkpoints.restore(parts_of(run)).has_value());
  checkpoints.save(1, parts_of(run));
  const std::string newest = checkpoints.save(2, parts_of(run));
  if (group.rank() == 0) fs::resize_file(newest, fs::file_size(newest) - 1);

  EXPECT_EQ(io::Checkpoints(folder, options).restore(parts_of(run)).value().step, 1);
  EXPECT_EQ(warnings > 0, group.rank() == 0);
}

TEST_F(CheckpointOnRanks, GivesEveryRankTheError) {
  Regression run = start(group);
  EXPECT_ERROR(io::load_checkpoint(file, run.model, group), "cannot load", "No such file");
  EXPECT_ERROR(io::save_checkpoint(folder / "missing/file", run.model, {}, group), "cannot write");
  if (group.size() == 1) return;

  EXPECT_ERROR(io::save_checkpoint(file, run.optimizer), "spread over", "give the checkpoint their group");
  const Tensor uneven = zeros({group.rank() + 1});
  EXPECT_ERROR(io::save_checkpoint(file, {{"x", uneven}}, {}, group), R"(rank 1 has "x" as f32[2])");
}

}  // namespace
}  // namespace weft::test
