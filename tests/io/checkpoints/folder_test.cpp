#include <weft/io/checkpoint.h>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "graph/models.h"
#include "io/files.h"
#include "support/matchers.h"

namespace weft::test {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

constexpr int64_t kElements = 1000;

/// Runs `work` in a process whose files cannot grow past half a checkpoint, and returns its wait status.
int with_small_disk(void (*on_overflow)(int), const std::function<bool()>& work) {
  const pid_t child = fork();
  if (child == 0) {
    const rlimit limit{2 * kElements, 2 * kElements};
    setrlimit(RLIMIT_FSIZE, &limit);
    std::signal(SIGXFSZ, on_overflow);
    _exit(work() ? 0 : 1);
  }
  int status = 0;
  waitpid(child, &status, 0);
  return status;
}

/// The model's elements all equal the step at which it is saved.
class CheckpointFolder : public InTemporaryFolder {
 protected:
  io::Checkpoints open_run(int64_t keep = 3) {
    return io::Checkpoints(runs, {.keep = keep, .warn = [&](const auto& text) { warnings.push_back(text); }});
  }

  void set(int64_t step) const { model.assign(tensor(std::vector(kElements, static_cast<float>(step)))); }

  void save(io::Checkpoints& checkpoints, std::initializer_list<int64_t> steps) const {
    for (const int64_t step : steps) {
      set(step);
      checkpoints.save(step, {{"model", model}});
    }
  }

  /// The step, once the model is seen to agree.
  int64_t restore(io::Checkpoints& checkpoints) const {
    set(-1);
    const int64_t step = checkpoints.restore({{"model", model}}).value().step;
    EXPECT_EQ(model.value().to_vector<int64_t>(), std::vector(kElements, step));
    return step;
  }

  static void damage(const std::string& path) {
    std::fstream(path, std::ios::in | std::ios::out | std::ios::binary).seekp(kElements).put('\x55');
  }

  int64_t file_count() const { return std::distance(fs::directory_iterator(runs), {}); }

  const fs::path runs = folder / "out" / "checkpoints";
  const Param model{zeros({kElements})};
  std::vector<std::string> warnings;
};

TEST_F(CheckpointFolder, HasNothingToRestoreAtFirstAndMakesNoFolderForThat) {
  EXPECT_FALSE(open_run().restore({{"model", model}}));
  EXPECT_FALSE(fs::exists(runs));
}

TEST_F(CheckpointFolder, KeepsTheNewestAcrossResumesAndLeavesOtherFilesAlone) {
  io::Checkpoints first = open_run();
  save(first, {0, 9});
  for (const char* name : {"step-1.safetensors", "step-00000001.safetensors.bak", "step-", ".DS_Store"})
    std::ofstream(runs / name) << "mine";
  io::Checkpoints second = open_run();

  EXPECT_EQ(restore(second), 9);
  save(second, {10, 10, 100'000'000});

  EXPECT_THAT(second.steps(), ElementsAre(9, 10, 100'000'000));
  EXPECT_EQ(second.path_of(9), runs / "step-00000009.safetensors");
  EXPECT_EQ(file_count(), 7);
  EXPECT_THAT(warnings, IsEmpty());
}

TEST_F(CheckpointFolder, SurvivesBeingKilledDuringASave) {
  io::Checkpoints first = open_run(1);
  save(first, {1});
  const int status = with_small_disk([](int) { raise(SIGKILL); },
                                     [&] {
                                       save(first, {2});
                                       return true;
                                     });
  ASSERT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
  ASSERT_EQ(file_count(), 2);
  io::Checkpoints second = open_run(1);

  EXPECT_EQ(restore(second), 1);
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("save of step 2 did not finish"), HasSubstr("of step 1")));
  save(second, {3});
  EXPECT_EQ(file_count(), 1);
}

TEST_F(CheckpointFolder, SurvivesAFullDisk) {
  io::Checkpoints first = open_run(1);
  save(first, {1});

  const int status = with_small_disk(SIG_IGN, [&]() -> bool {
    return throws<Error>([&] { save(first, {2}); }, {"step-00000002", "too large", "step 1 is still usable"});
  });

  EXPECT_EQ(status, 0);
  EXPECT_EQ(file_count(), 1);
  io::Checkpoints second = open_run();
  EXPECT_EQ(restore(second), 1);
}

TEST_F(CheckpointFolder, PassesOverDamageAndNeverPrunesInItsFavour) {
  io::Checkpoints first = open_run();
  save(first, {10, 20, 30});
  damage(first.path_of(30));
  fs::resize_file(first.path_of(20), 0);
  io::Checkpoints second = open_run(1);

  EXPECT_EQ(restore(second), 10);
  EXPECT_THAT(warnings,
              ElementsAre(AllOf(HasSubstr("00000030"), HasSubstr("damaged"), HasSubstr("checksum")),
                          AllOf(HasSubstr("00000020"), HasSubstr("damaged")), HasSubstr("of step 10")));
  save(second, {11});

  EXPECT_THAT(second.steps(), ElementsAre(11));
  EXPECT_TRUE(fs::exists(runs / "passed-over-1" / "step-00000030.safetensors"));
}

TEST_F(CheckpointFolder, DoesNotStartAfreshWhenAllAreDamaged) {
  io::Checkpoints first = open_run();
  save(first, {1});
  damage(first.path_of(1));

  EXPECT_ERROR(open_run().restore({{"model", model}}), "every checkpoint", "damaged");
}

TEST_F(CheckpointFolder, TakesNeitherANewerVersionNorAnotherModelForDamage) {
  io::Checkpoints first = open_run();
  save(first, {1, 2});
  const Affine other;

  EXPECT_ERROR(open_run().restore({{"model", other}}), "00000002", "lacks \"model.weight\"");
  fs::copy_file(fixture("version_2.safetensors"), first.path_of(3));
  EXPECT_ERROR(open_run().restore({{"model", model}}), "00000003", "version 2", "newer Weft");
  EXPECT_THAT(warnings, IsEmpty());
}

TEST_F(CheckpointFolder, SetsEarlierRunsAsideWhenStartingAfresh) {
  for (const int64_t step : {50, 60, 5}) {
    io::Checkpoints run = open_run(2);
    save(run, {step, step + 1});
  }
  io::Checkpoints newest = open_run();
  io::Checkpoints oldest(runs / "earlier-run-1");

  EXPECT_EQ(restore(newest), 6);
  EXPECT_EQ(restore(oldest), 51);
  EXPECT_THAT(io::Checkpoints(runs / "earlier-run-2").steps(), ElementsAre(60, 61));
  EXPECT_THAT(warnings, Contains(HasSubstr("earlier-run-2")));
}

TEST_F(CheckpointFolder, RefusesAFolderThatAnotherProcessSavesIn) {
  fs::create_directories(runs);
  const int theirs = open(runs.c_str(), O_RDONLY);  // a lock belongs to the opening, not to the process
  ASSERT_EQ(flock(theirs, LOCK_EX), 0);

  EXPECT_ERROR(open_run().claim(), "another process", "checkpoints");
  close(theirs);
  EXPECT_FALSE(open_run().claim());
}

TEST_F(CheckpointFolder, SaysWhatIsWrongWithItsArguments) {
  io::Checkpoints run = open_run();
  write("a file");

  EXPECT_ERROR(open_run(0), "keep is 0");
  EXPECT_ERROR(save(run, {-1}), "step -1");
  EXPECT_ERROR(save(run, {5, 4}), "step 4", "below 5");
  EXPECT_ERROR(io::Checkpoints(file / "inside").claim(), "cannot save in", "model.safetensors");
  EXPECT_ERROR(io::Checkpoints(file).restore(model), "cannot list", "Not a directory");
}

}  // namespace
}  // namespace weft::test
