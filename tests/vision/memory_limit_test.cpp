#include <weft/core/host_capacity.h>
#include <weft/core/ops.h>
#include <weft/graph/module/variable.h>
#include <weft/graph/transforms/arena.h>
#include <weft/graph/transforms/control_flow.h>
#include <weft/graph/transforms/jit.h>

#include "io/files.h"
#include "support/matchers.h"

namespace weft::test {
namespace {

/// Has an intermediate result with the square of the input's size.
Tensor sum_of_products(const Tensor& x) { return sum(matmul(expand_dims(x, 1), expand_dims(x, 0))); }

Tensor accumulate(const Cache& total, const Tensor& x) {
  total.assign(total.value() + sum_of_products(x));
  return total.value();
}

TEST(MemoryLimit, AllowsExactlyThePlannedPeak) {
  const Cache total(zeros({}));
  const Tensor x = ones({512});
  const int64_t peak = jit(accumulate).trace(total, x).lower().compile().peak_bytes();

  EXPECT_ERROR(jit(accumulate, {.memory_limit = peak - 1})(total, x), "memory_limit");
  EXPECT_THAT(jit(accumulate, {.memory_limit = peak})(total, x), HasValues({512 * 512}));
}

TEST(MemoryLimit, RefusesEachOversizedCallAndChangesNothing) {
  const Cache total(zeros({}));
  const auto step = jit(accumulate, {.memory_limit = 2 << 20});
  step(total, ones({2}));
  for (int attempt = 0; attempt < 2; ++attempt) {
    EXPECT_ERROR(step(total, ones({1024})), "memory_limit_test.cpp", "needs 4.0 MiB",
                 "memory_limit is 2.0 MiB",
                 "are:\n  4.0 MiB: 1 x f32[1024, 1024] from matmul\n  4.0 KiB: 1 x f32[1024] input");
  }
  EXPECT_THAT(step(total, ones({3})), HasValues({4 + 9}));
}

TEST(MemoryLimit, CountsCapturesAndResults) {
  const Tensor table = ones({256, 256});
  const auto f =
      jit([&](const Tensor& x) { return std::pair(table * x, table + x); }, {.memory_limit = 600'000});
  EXPECT_ERROR(f(ones({})), "512.0 KiB: 2 x f32[256, 256] result", "256.0 KiB: 1 x f32[256, 256] input");
}

TEST(MemoryLimit, NamesBuffersInsideControlFlow) {
  const auto f = [](const Tensor& x) {
    return cond(sum(x) > 0, [&] { return sum_of_products(x); }, [&] { return sum(x); });
  };
  EXPECT_ERROR(jit(f, {.memory_limit = 1 << 20})(ones({1024})), "f32[1024, 1024] from matmul in cond");
}

TEST(MemoryLimit, IsAtMostTheDevicesMemory) {
  const Tensor x = ones({1 << 22});
  EXPECT_ERROR(jit(sum_of_products)(x), "needs 64.0 TiB", "cpu has");
  EXPECT_ERROR(jit(sum_of_products, {.memory_limit = int64_t{1} << 60})(x), "cpu has");
  EXPECT_ERROR(jit(sum_of_products, {.memory_limit = 0}), "memory_limit is 0");
}

TEST(MemoryLimit, BoundsTheArenasRoomToGrow) {
  detail::Arena arena;
  const auto reserve = [&](int64_t needed, int64_t allowed) {
    arena.reserve(needed, allowed, Device::cpu());
    return arena.bytes();
  };
  EXPECT_EQ(reserve(1000, 5000), 1000);
  EXPECT_EQ(reserve(1001, 5000), 1500);
  EXPECT_EQ(reserve(1501, 1600), 1600);
  EXPECT_EQ(reserve(10, 1600), 1600);
  EXPECT_EQ(reserve(10, 700), 700);
}

class ControlGroups : public InTemporaryFolder {
 protected:
  void put(const std::string& name, std::string_view text) const {
    std::filesystem::create_directories((folder / name).parent_path());
    std::ofstream(folder / name) << text;
  }
  std::optional<int64_t> limit() const { return detail::control_group_memory_limit(folder); }
};

TEST_F(ControlGroups, LimitNothingUntilOneHasANumber) {
  EXPECT_EQ(limit(), std::nullopt);
  put("proc/self/cgroup", "0::/\n");
  put("sys/fs/cgroup/memory.max", "max\n");
  EXPECT_EQ(limit(), std::nullopt);
  put("sys/fs/cgroup/memory.max", "8589934592\n");
  EXPECT_EQ(limit(), int64_t{8} << 30);
}

TEST_F(ControlGroups, GiveTheTightestLimitAboveTheProcess) {
  put("proc/self/cgroup", "0::/jobs/7/step:0\n");
  put("sys/fs/cgroup/jobs/memory.max", "9000\n");
  put("sys/fs/cgroup/jobs/7/memory.max", "4000\n");
  put("sys/fs/cgroup/jobs/7/step:0/memory.max", "5000\n");
  put("sys/fs/cgroup/jobs/8/memory.max", "1000\n");
  EXPECT_EQ(limit(), 4000);
}

TEST_F(ControlGroups, OfVersion1AreFoundInsideAContainer) {
  put("proc/self/cgroup", "5:cpu,cpuacct:/other\n4:memory:/docker/f00d\n0::/\n");
  put("sys/fs/cgroup/memory/memory.limit_in_bytes", "3000\n");
  put("sys/fs/cgroup/memory/other/memory.limit_in_bytes", "1000\n");
  EXPECT_EQ(limit(), 3000);
}

}  // namespace
}  // namespace weft::test
