#include <weft/distributed/collectives.h>

#include <sched.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <iostream>
#include <thread>

#include "core/execution.h"
#include "examples/program.h"

// How jobs begin and end. Each test launches its own, in which the ranks run that same test.
namespace weft::test {
namespace {

using namespace distributed;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Ne;

constexpr int kTimedOut = 124;

bool is_launched_by_test() { return std::getenv("WEFT_TEST_JOB") != nullptr; }

class Job : public ProgramTest {
 protected:
  void SetUp() override {
    if (group.size() > 1 && !is_launched_by_test()) GTEST_SKIP() << "launches a job of its own";
  }

  /// Has each rank call `program` and exit with what it returns, as `main` would. `launcher` may begin with
  /// settings for the environment.
  Finished launch(const std::string& launcher, const std::function<int()>& program) {
    if (is_launched_by_test()) {
      std::filesystem::remove_all(in_folder(""));
      std::exit(program());  // NOLINT(concurrency-mt-unsafe)
    }
    const auto* test = ::testing::UnitTest::GetInstance()->current_test_info();
    return run(
        "timeout",
        detail::concat("--kill-after 5 30 env -u WEFT_NUM_THREADS WEFT_TEST_JOB=1 MPIRUN='" WEFT_MPIRUN "' ",
                       launcher, " '", std::filesystem::canonical("/proc/self/exe").string(),
                       "' --gtest_catch_exceptions=0 --gtest_filter=Job.", test->name()));
  }

  static std::string on(int ranks) { return detail::concat("'" WEFT_LAUNCH_RANKS "' --offline ", ranks); }

  /// Rank 1 does `mishap` between two steps, of the many that the others mean to take.
  Finished launch_with_mishap(const std::function<int()>& mishap) {
    return launch(on(3), [&] {
      try {
        for (int step = 0;; ++step) {
          if (step == 2 && group.rank() == 1) break;
          static_cast<void>(all_reduce(ones({3}), group));
        }
      } catch (const Error&) {
        return 0;  // which must not hide the failure
      }
      return mishap();
    });
  }

  const Group group = world();
};

[[noreturn]] void sleep_forever() {
  for (;;) pause();
}

TEST_F(Job, EndsWellIfItsRanksFinishAtDifferentTimes) {
  const Finished job = launch(on(3), [&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(100 * group.rank()));
    std::cout << detail::concat("rank ", group.rank(), " of ", group.size(), ", local ", group.local_rank(),
                                '\n');
    return 0;
  });
  EXPECT_EQ(job.status, 0) << job.err;
  EXPECT_THAT(job.out, AllOf(HasSubstr("rank 0 of 3, local 0"), HasSubstr("rank 2 of 3, local 2")));
}

TEST_F(Job, EndsIfARankReturnsAFailure) {
  EXPECT_EQ(launch_with_mishap([] { return 7; }).status, 7);
}

TEST_F(Job, EndsIfARankReturnsEarly) {
  const Finished job = launch_with_mishap([] { return 0; });
  EXPECT_EQ(job.status, 1);
  EXPECT_THAT(job.err,
              HasSubstr("rank 1 has exited with status 0, but rank 0 is at all_reduce (sum) of f32[3]"));
}

TEST_F(Job, EndsIfARankThrowsPastMain) {
  const Finished job = launch_with_mishap([]() -> int { fail("the data ran out"); });
  EXPECT_THAT(job.status, AllOf(Ne(0), Ne(kTimedOut)));
  EXPECT_THAT(job.err, HasSubstr("the data ran out"));
}

TEST_F(Job, EndsIfARankIsKilled) {
  EXPECT_EQ(launch_with_mishap([] { return std::raise(SIGKILL); }).status, 128 + SIGKILL);
}

TEST_F(Job, EndsIfARankFailsWhileTheOthersNeverCommunicate) {
  const auto program = [&] {
    if (group.rank() == 0) sleep_forever();
    return 7;
  };
  EXPECT_EQ(launch(on(2), program).status, 7);
}

TEST_F(Job, PassesAnInterruptToEveryRankAndLetsThemFinish) {
  // The shell becomes the launcher, so that rank 0 knows whom to interrupt.
  const Finished job = launch("bash -c 'LAUNCHER=$$ exec \"$@\"' - " + on(2), [&] {
    static volatile std::sig_atomic_t is_interrupted = 0;
    std::signal(SIGINT, [](int /*signal*/) { is_interrupted = 1; });
    barrier(group);
    if (group.rank() == 0) kill(std::stoi(std::getenv("LAUNCHER")), SIGINT);
    while (is_interrupted == 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    // Longer than mpirun would allow, had it been interrupted itself.
    if (group.rank() == 0) std::this_thread::sleep_for(std::chrono::milliseconds(2500));
    std::cout << detail::concat("rank ", group.rank(), " saved\n");
    return 128 + SIGINT;
  });
  EXPECT_EQ(job.status, 128 + SIGINT);
  EXPECT_THAT(job.out, AllOf(HasSubstr("rank 0 saved"), HasSubstr("rank 1 saved")));
}

TEST_F(Job, GivesItsRanksTheirArgumentsAsTheyAre) {
  const Finished job = launch(on(1) + " printf '[%s]' : '' '+a b' --out", [] { return 0; });
  EXPECT_THAT(job.out, HasSubstr("[:][][+a b][--out]")) << job.err;
}

int processor_count() {
  cpu_set_t processors;
  sched_getaffinity(0, sizeof processors, &processors);
  return CPU_COUNT(&processors);
}

int print_threads() {
  std::cout << detail::concat(thread_count(), " threads on ", processor_count(), " processors\n");
  return 0;
}

TEST_F(Job, DividesTheCoresBetweenItsRanks) {
  // Under a quota of CPU time, even one process has fewer threads than processors.
  const std::string alone = launch(on(1), print_threads).out;
  const int threads = std::stoi(alone.substr(alone.rfind('\n', alone.find(" threads on ")) + 1));
  EXPECT_THAT(
      launch(on(2), print_threads).out,
      HasSubstr(detail::concat(std::max(threads / 2, 1), " threads on ", processor_count(), " processors")));
}

TEST_F(Job, KeepsAChosenThreadCountAndLiftsOnlyABindingThatWasNotChosen) {
  // The script asks for no binding. This stands in for mpirun, and puts other options in the place of that.
  const auto with_options = [&](const std::string& options) {
    write("mpirun", "#!/bin/sh\nshift 5\nexec '" WEFT_MPIRUN "' -n 2 " + options + " \"$@\"\n");
    std::filesystem::permissions(in_folder("mpirun"), std::filesystem::perms::owner_all);
    return launch("MPIRUN=./mpirun WEFT_NUM_THREADS=9 " + on(2), print_threads);
  };
  const Finished bound = with_options("--bind-to hwthread");
  if (bound.status != 0) GTEST_SKIP() << "cannot bind two ranks here: " << bound.err;
  EXPECT_THAT(bound.out, HasSubstr("9 threads on 1 processors"));
  EXPECT_THAT(with_options("").out,
              HasSubstr(detail::concat("9 threads on ", processor_count(), " processors")));
}

TEST_F(Job, OfOneProcessDoesNotStartMpi) {
  // MPI_Init would fail on the unknown component.
  EXPECT_EQ(launch(on(1) + " env OMPI_MCA_pml=missing", [] { return world() == Group() ? 0 : 1; }).status, 0);
}

TEST_F(Job, IsRefusedIfMpiCannotSeeTheLaunchersProcesses) {
  const Finished job = launch(on(2) + " env OMPI_COMM_WORLD_SIZE=3", [] { return 0; });
  EXPECT_THAT(job.status, AllOf(Ne(0), Ne(kTimedOut)));
  EXPECT_THAT(job.err, HasSubstr("started 3 processes, but MPI sees 2; use srun --mpi=pmix"));
}

}  // namespace
}  // namespace weft::test
