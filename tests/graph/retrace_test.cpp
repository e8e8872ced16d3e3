#include <weft/core/clock.h>
#include <weft/core/host_memory.h>
#include <weft/core/ops.h>
#include <weft/graph/compiler/stage_timer.h>
#include <weft/graph/transforms/jit.h>
#include <weft/graph/transforms/retrace_monitor.h>

#include <thread>

#include "support/heap.h"
#include "support/matchers.h"

namespace weft::test {
namespace {

using detail::RetraceMonitor;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

const auto average = [](const Tensor& x) { return mean(x); };

Tensor one_to(int64_t n) { return arange(1, n + 1, 1, DType::f32); }

TEST(JitStats, DescribeTheLatestCall) {
  const auto f = jit([](const Tensor& x) { return matmul(exp(x), x); });
  EXPECT_EQ(f.stats().kernels, 0);
  f(ones({16, 16}));
  f(ones({32, 32}));
  f(ones({16, 16}));

  const JitStats stats = f.stats();
  EXPECT_EQ(stats.kernels, 2);
  EXPECT_EQ(stats.arena_bytes, 1024);     // exp(x)
  EXPECT_EQ(stats.peak_bytes, 3 * 1024);  // with x and the result
}

TEST(JitStats, EveryStageIsCountedAndNoneTwice) {
  const auto f = jit([](const Tensor& x) { return sum(gelu(x)); });
  f(ones({4}));
  const JitStats stats = f.stats();
  const auto [trace, simplify, lower, fuse, plan, prepare] = stats.stage_seconds;
  EXPECT_THAT((std::array{trace, simplify, lower, fuse, plan, prepare}), ::testing::Each(::testing::Gt(0)));
  EXPECT_LE(trace + simplify + lower + fuse + plan + prepare, stats.compile_seconds);

  f(ones({4}));
  EXPECT_EQ(f.stats().stage_seconds.trace, trace);
}

TEST(StageTimer, NestsToAnyDepthWithoutCountingTwice) {
  StageSeconds seconds;
  const double start = detail::steady_seconds();
  {
    const detail::StageTimer outer(&StageSeconds::prepare, seconds);
    const detail::StageTimer middle(&StageSeconds::plan);
    const detail::StageTimer inner(&StageSeconds::fuse);
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  EXPECT_LE(seconds.prepare + seconds.plan + seconds.fuse, detail::steady_seconds() - start);
  EXPECT_GT(seconds.fuse, 0.001);
}

TEST(Retrace, CanBeMadeAnError) {
  const auto f = jit(average, {.on_retrace = OnRetrace::fail});
  EXPECT_THAT(f(ones({2, 17})), HasValues({1}));
  EXPECT_ERROR(f(ones({2, 19})), "jit", "retrace_test.cpp:", "argument 0: axis 1 changed from 17 to 19",
               "on_retrace");
  EXPECT_THAT(f(zeros({2, 17})), HasValues({0}));
  EXPECT_EQ(f.stats().traces, 1);
}

TEST(Retrace, AFailedFirstCallDoesNotCount) {
  const auto f = jit([](const Tensor& x) { return x + ones({2}); }, {.on_retrace = OnRetrace::fail});
  EXPECT_ERROR(f(ones({3})), "add");
  EXPECT_THAT(f(ones({2})), HasValues({2, 2}));
}

/// What goes to stderr when a function that is slow to trace meets a hundred lengths.
std::string output_for_many_lengths(const JitOptions& options) {
  const auto slow_to_trace = [](int /*steady*/, const Tensor& x) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    return mean(x);
  };
  const auto f = jit(slow_to_trace, options);
  ::testing::internal::CaptureStderr();
  for (int64_t n = 1; n <= 100; ++n) f(0, ones({2, n}));
  return ::testing::internal::GetCapturedStderr();
}

TEST(Retrace, WarnsOnceAndNamesTheArgumentAndAxis) {
  const std::string output = output_for_many_lengths({});
  EXPECT_THAT(output, AllOf(HasSubstr("retrace_test.cpp:"), HasSubstr("argument 1: axis 1 changed"),
                            HasSubstr("Pad that axis"), HasSubstr("OnRetrace::allow")));
  EXPECT_EQ(std::ranges::count(output, '\n'), 1);
}

TEST(Retrace, TheWarningCanBeSilenced) {
  EXPECT_THAT(output_for_many_lengths({.on_retrace = OnRetrace::allow}), IsEmpty());
}

/// A monitor with a clock that only the test moves.
struct Simulation {
  RetraceMonitor monitor;
  double now = 0;

  std::string retrace(int count, double seconds, double gap, const std::string& change = "axis 0 changed") {
    std::string warnings;
    for (int i = 0; i < count; ++i) {
      warnings +=
          monitor.note({"argument 0", detail::concat(change, " to ", i)}, now, now + seconds).value_or("");
      now += seconds + gap;
    }
    return warnings;
  }
};

TEST(RetraceMonitor, IsQuietAboutRetracesThatAreFewOrBriefOrASmallShare) {
  EXPECT_THAT(Simulation().retrace(15, 10, 0), IsEmpty());
  EXPECT_THAT(Simulation().retrace(100, 1e-5, 0), IsEmpty());
  EXPECT_THAT(Simulation().retrace(1000, 1, 9), IsEmpty());
}

TEST(RetraceMonitor, NoticesTroubleAfterAQuietPast) {
  Simulation simulation;
  EXPECT_THAT(simulation.retrace(16, 1, 1e6), IsEmpty());
  EXPECT_THAT(simulation.retrace(16, 1, 1), HasSubstr("last 16 traces took 52% of the time"));  // 16 s of 31
  EXPECT_THAT(simulation.retrace(100, 1, 0), IsEmpty());
}

TEST(RetraceMonitor, BlamesTheCommonestCause) {
  Simulation simulation;
  simulation.retrace(10, 1, 0, "value changed");
  EXPECT_THAT(
      simulation.retrace(6, 1, 0),
      AllOf(HasSubstr("10 of them"), HasSubstr("argument 0: value changed to 9"), HasSubstr("as a Tensor")));
}

TEST(Retrace, MemoryLevelsOffOverThousandsOfShapes) {
  const auto f = jit(average, {.on_retrace = OnRetrace::allow});
  const auto heap_after = [&](int64_t first, int64_t last) {
    for (int64_t n = first; n <= last; ++n) {
      const double expected = static_cast<double>(n + 1) / 2;
      EXPECT_THAT(f(one_to(n)), HasValues({expected}));
      EXPECT_THAT(average(one_to(n)), HasValues({expected}));
    }
    return heap_bytes();
  };
  const int64_t full = heap_after(1, 2500);
  // Keeping as little as 200 bytes for each new shape would exceed this.
  EXPECT_LT(heap_after(2501, 5000) - full, 500'000);
  EXPECT_EQ(f.stats().compiles, 5000);
}

TEST(Retrace, SlowlyGrowingShapesSeldomAskForMemory) {
  // The only large tensor lies in the arena, and grows from 16 MiB to 62.
  const auto f = jit([](int64_t rows) { return sum(cumsum(ones({rows, 1024}), 1)[{Slice{}, 0}]); },
                     {.on_retrace = OnRetrace::allow});
  f(int64_t{2048});
  {
    // Each trace keeps its scalars. With idle blocks for those in the pool, only the arena is counted.
    std::vector<Tensor> scalars(100);
    for (Tensor& scalar : scalars) scalar = ones({});
  }
  const int64_t before = detail::host_system_allocations();
  for (int64_t rows = 2048; rows < 8192; rows += 256) EXPECT_EQ(f(int64_t{rows}).item<int64_t>(), rows);
  EXPECT_LE(detail::host_system_allocations() - before, 4);
}

}  // namespace
}  // namespace weft::test
