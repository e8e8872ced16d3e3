#include <weft/weft.h>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <thread>

#include "support/matchers.h"

namespace weft::test {
namespace {

using ::testing::IsEmpty;
using ::testing::IsSupersetOf;
using ::testing::UnorderedElementsAre;

/// Each row without its time.
std::vector<std::string> counts_of(const Profile& result) {
  std::vector<std::string> rows;
  rows.reserve(result.rows.size());
  for (const Profile::Row& row : result.rows) {
    rows.push_back(detail::concat(row.calls, " x ", row.name, '(', row.shapes, "): ", row.flops));
  }
  return rows;
}

Tensor layer(const Tensor& x, const Tensor& w) { return sum(tanh(matmul(x, w) * 2)); }

TEST(Profile, CountsCompiledKernelsAndNamesLoopsByTheirOps) {
  const auto f = jit(layer);
  const Tensor x = zeros({8, 4});
  const Tensor w = zeros({4, 2});
  const Profile result = profile([&] {
    for (int i = 0; i < 3; ++i) EXPECT_THAT(f(x, w), HasValues({0}));
  });
  // Three times 2 * 8 * 4 * 2, and three times 3 ops on 16 elements.
  EXPECT_THAT(counts_of(result), UnorderedElementsAre("3 x matmul(f32[8, 4], f32[4, 2]): 384",
                                                      "3 x multiply+tanh+reduce_sum(f32[8, 2]): 144"));
  ASSERT_EQ(result.events.size(), 6);
  EXPECT_EQ(result.rows[result.events[0].row].name, "matmul");
  EXPECT_TRUE(std::ranges::is_sorted(result.rows, std::greater(), &Profile::Row::seconds));
}

TEST(Profile, CountsEagerOpsOnEveryBackEnd) {
  for (const Device device : {Device::cpu(), Device::reference()}) {
    const DeviceScope scope(device);
    const Tensor x = zeros({8, 4});
    const Tensor w = zeros({4, 2});
    EXPECT_THAT(counts_of(profile([&] { layer(x, w); })),
                UnorderedElementsAre("1 x matmul(f32[8, 4], f32[4, 2]): 128", "1 x multiply(f32[8, 2]): 16",
                                     "1 x tanh(f32[8, 2]): 16", "1 x reduce_sum(f32[8, 2]): 16"))
        << device;
  }
}

TEST(Profile, CountsAttentionsProducts) {
  const Tensor q = ones({2, 5, 3, 8});  // [batch, positions, heads, width]
  const Tensor kv = ones({2, 7, 3, 8});
  const Profile result =
      profile([&] { grad([&](const Tensor& x) { return sum(attention(x, kv, kv)); })(q); });
  const auto flops = [&](std::string_view name) {
    return std::ranges::find(result.rows, name, &Profile::Row::name)->flops;
  };
  constexpr int64_t kProduct = 2 * (2 * 3) * 5 * 7 * 8;
  EXPECT_EQ(flops("attention"), 2 * kProduct);
  EXPECT_EQ(flops("attention_backward"), 5 * kProduct);
}

TEST(Profile, CountsKernelsInsideControlFlowEagerAndCompiled) {
  const auto alternate = [](const Tensor& x, const Tensor& flags) {
    const auto turn = [](const Tensor& carry, const Tensor& flag) {
      return cond(flag, [&] { return matmul(carry, carry); }, [&] { return sin(carry); });
    };
    return scan(turn, x, flags);
  };
  for (const Device device : {Device::cpu(), Device::reference()}) {
    const DeviceScope scope(device);
    const Tensor x = eye(2);
    const Tensor flags = tensor<bool>({true, false, true, true, false});
    for (const Profile& result :
         {profile([&] { alternate(x, flags); }), profile([&] { jit(alternate)(x, flags); })}) {
      EXPECT_THAT(counts_of(result),
                  IsSupersetOf({"3 x matmul(f32[2, 2], f32[2, 2]): 48", "2 x sin(f32[2, 2]): 8"}));

      const Profile::Event& outermost = result.events.front();
      EXPECT_EQ(result.rows[outermost.row].name, "scan");
      EXPECT_LE(result.events.back().end, outermost.end);
      double in_rows = 0;
      for (const Profile::Row& row : result.rows) in_rows += row.seconds;
      EXPECT_NEAR(in_rows, outermost.end - outermost.start, 1e-9);  // no time is in two rows
    }
  }
}

TEST(Profile, SeesOnlyItsOwnThread) {
  EXPECT_THAT(profile([] { std::thread([] { exp(ones({4})); }).join(); }).rows, IsEmpty());
}

TEST(Profile, EndsWhenItsWorkThrows) {
  const Tensor x = ones({2});
  EXPECT_INDEX_ERROR(profile([&] { x[tensor<int32_t>({5})]; }), "5");
  EXPECT_ERROR(profile([] { profile([] {}); }), "profile", "already");
  EXPECT_THAT(counts_of(profile([&] { exp(x); })), UnorderedElementsAre("1 x exp(f32[2]): 2"));
}

Profile example() {
  return {.rows = {{"matmul", "f32[9, 9]", 2, 0.003, 60'000'000}, {"co\"py\\", "u8[3]", 1200, 0.0005, 0}},
          .events = {{1, 0, 0.0005}, {0, 0.001, 0.0025}},
          .seconds = 0.004};
}

TEST(Profile, PrintsAsATable) {
  EXPECT_EQ(to_string(example()),
            "    time   share  calls  GFLOP/s  kernel           shapes\n"
            "--------  ------  -----  -------  ---------------  ---------\n"
            "  3.0 ms   75.0%      2     20.0  matmul           f32[9, 9]\n"
            "500.0 us   12.5%  1,200           co\"py\\           u8[3]\n"
            "--------  ------  -----  -------  ---------------  ---------\n"
            "500.0 us   12.5%                  outside kernels\n"
            "  4.0 ms  100.0%  1,202           total\n");
}

TEST(Profile, ChromeTraceIsJsonInMicroseconds) {
  EXPECT_EQ(nlohmann::json::parse(to_chrome_trace(example())), nlohmann::json::parse(R"({"traceEvents": [
      {"name": "co\"py\\", "ph": "X", "pid": 0, "tid": 0, "ts": 0, "dur": 500, "args": {"shapes": "u8[3]"}},
      {"name": "matmul", "ph": "X", "pid": 0, "tid": 0, "ts": 1000, "dur": 1500, "args": {"shapes": "f32[9, 9]"}}]})"));
  EXPECT_TRUE(nlohmann::json::parse(to_chrome_trace(profile([] {}))).at("traceEvents").empty());
}

}  // namespace
}  // namespace weft::test
