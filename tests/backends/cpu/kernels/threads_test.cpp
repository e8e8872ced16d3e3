#include <weft/core/error.h>

#include <gmock/gmock.h>

#include <atomic>
#include <cstdlib>
#include <iostream>
#include <thread>

#include "configurations.h"

namespace weft::detail::cpu {
namespace {

using testing::Each;

class Threads : public testing::Test {
 protected:
  Threads() { set_thread_count(3); }

 private:
  SavedConfiguration saved_;
};

/// Runs `body` once on each thread: no task ends until all have begun.
void on_every_thread(FunctionRef<void()> body) {
  std::atomic<int> begun = 0;
  parallel_for(thread_count(), [&](int64_t) {
    ++begun;
    while (begun < thread_count()) std::this_thread::yield();
    body();
  });
}

TEST_F(Threads, RunEveryTaskOnce) {
  for (const int64_t tasks : {0, 1, 2, 3, 4, 1000}) {
    std::vector<int> runs(tasks);
    for (int round = 0; round < 200; ++round) parallel_for(tasks, [&](int64_t task) { ++runs[task]; });
    EXPECT_THAT(runs, Each(200));
  }
}

TEST_F(Threads, MayOutnumberTheProcessors) {
  set_thread_count(std::min(static_cast<int>(std::thread::hardware_concurrency()) + 3, 256));
  std::atomic<int> threads = 0;
  on_every_thread([&] { ++threads; });
  EXPECT_EQ(threads, thread_count());
}

TEST_F(Threads, RunANestedLoopInline) {
  on_every_thread([] {
    const std::thread::id outer = std::this_thread::get_id();
    parallel_for(8, [&](int64_t) { EXPECT_EQ(std::this_thread::get_id(), outer); });
    EXPECT_TRUE(in_parallel_for());
  });
  EXPECT_FALSE(in_parallel_for());
}

TEST_F(Threads, PassAnExceptionToTheCallerAndCarryOn) {
  const std::thread::id caller = std::this_thread::get_id();
  const auto fail_on_helpers = [&] {
    if (std::this_thread::get_id() != caller) fail("from a helper");
  };
  EXPECT_THROW(on_every_thread(fail_on_helpers), Error);
  std::atomic<int> runs = 0;
  parallel_for(10, [&](int64_t) { ++runs; });
  EXPECT_EQ(runs, 10);
}

TEST_F(Threads, ServeSeveralCallersAtOnce) {
  std::vector<std::vector<int>> runs(4, std::vector<int>(50));
  std::vector<std::jthread> callers;
  callers.reserve(runs.size());
  for (std::vector<int>& own : runs) {
    callers.emplace_back([&own] {
      for (int round = 0; round < 500; ++round) parallel_for(50, [&](int64_t task) { ++own[task]; });
    });
  }
  callers.clear();
  EXPECT_THAT(runs, Each(Each(500)));
}

#ifdef __x86_64__
TEST_F(Threads, TreatDenormalsAsTheCallerDoes) {
  const auto flushes = [] {
    const volatile float smallest_normal = std::numeric_limits<float>::min();
    return smallest_normal / 2 == 0;
  };
  {
    const FlushDenormals flush;
    on_every_thread([&] { EXPECT_TRUE(flushes()); });
  }
  on_every_thread([&] { EXPECT_FALSE(flushes()); });
}
#endif

TEST_F(Threads, RefuseACountBelowOne) { EXPECT_THROW(set_thread_count(0), Error); }

/// The variables are read once, so each is tried in a process of its own.
[[noreturn]] void report_configuration(const char* variable, const char* value) {
  setenv(variable, value, 1);
  try {
    std::cerr << thread_count() << " threads on " << to_string(active_isa());
  } catch (const Error& error) {
    std::cerr << error.what();
  }
  std::_Exit(0);
}

TEST(EnvironmentDeathTest, SetsTheConfigurationOrSaysWhatWouldWork) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const testing::ExitedWithCode exits(0);
  EXPECT_EXIT(report_configuration("WEFT_NUM_THREADS", "5"), exits, "^5 threads");
  EXPECT_EXIT(report_configuration("WEFT_NUM_THREADS", "2x"), exits, "\"2x\"; set it to a whole number");
  EXPECT_EXIT(report_configuration("WEFT_CPU_ISA", "portable"), exits, "on portable");
  EXPECT_EXIT(report_configuration("WEFT_CPU_ISA", "sse"), exits,
              "\"sse\"; set it to portable, avx2 or avx512");
}

}  // namespace
}  // namespace weft::detail::cpu
