#include <weft/core/ir/op.h>

#include <algorithm>
#include <set>

#include "core/execution.h"

namespace weft::test {
namespace {

using In = const TensorList&;

constexpr int64_t kDraws = 100'000;
/// Five standard errors of the mean of `kDraws` draws whose variance is at most 1.
constexpr Tolerance kSamplingError{0.016};

/// The mean, the variance and the correlation of neighbours.
Tensor moments_of(const Tensor& draws) {
  const Tensor x = cast(draws, f64);
  const Tensor centered = x - mean(x);
  return stack({mean(x), var(x), mean(centered[Slice{1}] * centered[Slice{.stop = -1}]) / var(x)});
}

Tensor frequencies_of(const Tensor& draws, int64_t classes) { return mean(one_hot(draws, classes), 0); }

TEST(Random, ThreefryGivesItsPublishedAnswers) {
  // The known-answer vectors of Random123 for threefry2x32 with 20 rounds, one per column.
  const TensorList words{
      tensor<uint32_t>({0, 0xFFFFFFFF, 0x13198A2E}), tensor<uint32_t>({0, 0xFFFFFFFF, 0x03707344}),
      tensor<uint32_t>({0, 0xFFFFFFFF, 0x243F6A88}), tensor<uint32_t>({0, 0xFFFFFFFF, 0x85A308D3})};
  const Expression threefry = [](In in) {
    return detail::emit(detail::Op::threefry, {in[0], in[1], in[2], in[3]});
  };
  on_each_isa(
      [&] { EXPECT_TRUE(always_gives(threefry, words, HasValues({0x6B200159, 0x1CB996FC, 0xC4923A9C}))); });
}

TEST(Random, DrawsAreIdenticalInEveryExecutionAndAtAnyThreadCount) {
  const Function draw = [](In in) -> TensorList {
    const Shape shape{67, 1031};
    const TensorList keys = random::split(in[0], 4);
    return {random::bits(keys[0], shape), random::uniform(keys[1], shape, -0.1, 0.7),
            random::bernoulli(keys[2], shape, 0.9), random::randint(keys[3], shape, -5, 1000)};
  };
  const TensorList expected = run(Execution::reference, draw, {random::key(42)});
  for (const int count : {1, 3}) {
    const ScopedThreadCount threads(count);
    for (const Execution execution : kCpuExecutions) {
      const TensorList actual = run(execution, draw, {random::key(42)});
      for (size_t i = 0; i < actual.size(); ++i) EXPECT_THAT(actual[i], IsExactly(expected[i]));
    }
  }
}

TEST(Random, DerivedKeysAreAllDifferent) {
  const Tensor root = random::key(0);
  TensorList keys = random::split(root, 50);
  for (uint32_t i = 0; i < 50; ++i) keys.push_back(random::fold_in(random::key(1), i));
  keys.insert(keys.end(), {root, random::key(1), random::key(uint64_t{1} << 32)});

  // A key's words must not be what its parent or a sibling draws, either.
  std::set<uint32_t> words;
  for (const Tensor& key : keys) {
    ASSERT_THAT(key, HasType(u32, {2}));
    for (const uint32_t word : random::bits(key, {4}).to_vector<uint32_t>())
      EXPECT_TRUE(words.insert(word).second);
  }
  for (const Tensor& key : std::span(keys).first(100)) {
    for (const uint32_t word : key.to_vector<uint32_t>()) EXPECT_TRUE(words.insert(word).second);
  }
  EXPECT_THAT(random::fold_in(root, tensor<int64_t>({(int64_t{1} << 32) + 7}, {})),
              IsExactly(random::fold_in(root, 7)));
}

TEST(Random, EveryBitIsFair) {
  const Tensor bits = right_shift(random::bits(random::key(1), {kDraws, 1}), arange(32, u32)) & 1;
  EXPECT_THAT(mean(bits, 0), IsClose(full({32}, 0.5), Tolerance{0.008}));
}

TEST(Random, UniformsFillAHalfOpenInterval) {
  for (const DType dtype : kFloatDTypes) {
    SCOPED_TRACE(to_string(dtype));
    const Tensor unit = random::uniform(random::key(2), {kDraws}, dtype);
    EXPECT_EQ(unit.dtype(), dtype);
    EXPECT_THAT(moments_of(unit), HasValues({0.5, 1.0 / 12, 0}, kSamplingError));
    EXPECT_THAT(all((unit >= 0) & (unit < 1)), HasValues({1}));

    // Here most of the interval rounds to one of its ends.
    const double low = dtype == f32 ? 0x1p22 : 64;
    const Tensor narrow = random::uniform(random::key(2), {kDraws}, low, low + 1, dtype);
    EXPECT_THAT(all((narrow >= low) & (narrow < low + 1)), HasValues({1}));
  }
  EXPECT_THAT(moments_of(random::uniform(random::key(3), {kDraws}, -2, 1)),
              HasValues({-0.5, 0.75, 0}, kSamplingError));
}

TEST(Random, NormalsHaveTheRightMomentsAndTails) {
  for (const DType dtype : kFloatDTypes) {
    const Tensor x = random::normal(random::key(4), {kDraws}, dtype);
    EXPECT_EQ(x.dtype(), dtype);
    EXPECT_THAT(moments_of(x), HasValues({0, 1, 0}, kSamplingError));
    EXPECT_THAT(mean(abs(x) > 2), HasValues({0.0455}, Tolerance{0.004}));
    EXPECT_THAT(max(abs(x)), HasValues({4.8}, Tolerance{1}));
  }
}

TEST(Random, TruncatedNormalsStayWithinTheirBounds) {
  struct Case {
    double low, high, mean, variance;
  };
  for (const Case& c :
       {Case{-1, 2, 0.229637, 0.519763}, Case{0, kInf, 0.797885, 0.363380}, Case{3, 4, 3.260454, 0.049283}}) {
    const Tensor x = random::truncated_normal(random::key(5), {kDraws}, c.low, c.high);
    EXPECT_THAT(moments_of(x), HasValues({c.mean, c.variance, 0}, kSamplingError));
    EXPECT_THAT(all((x >= c.low) & (x <= c.high)), HasValues({1}));
  }
}

TEST(Random, IntegersAreUnbiased) {
  const Tensor small = random::randint(random::key(6), {kDraws}, -1, 2);
  EXPECT_THAT(frequencies_of(small + 2, 5), HasValues({0, 1.0 / 3, 1.0 / 3, 1.0 / 3, 0}, Tolerance{0.008}));
  // Reducing 32 bits to this range makes either the lowest third or every third value twice as likely.
  const Tensor large = random::randint(random::key(6), {kDraws}, 0, int64_t{3} << 30, i64);
  EXPECT_THAT(mean(large < (1 << 30)), HasValues({1.0 / 3}, Tolerance{0.008}));
  EXPECT_THAT(mean(remainder(large, 3) == 0), HasValues({1.0 / 3}, Tolerance{0.008}));
  EXPECT_THAT(mean(random::randint(random::key(6), {kDraws}, -(int64_t{1} << 31), int64_t{1} << 31) < 0),
              HasValues({0.5}, Tolerance{0.008}));
}

TEST(Random, MasksHaveTheirProbability) {
  const auto share = [](double probability) {
    return mean(random::bernoulli(random::key(7), {kDraws}, probability));
  };
  EXPECT_THAT(share(0.3), HasValues({0.3}, Tolerance{0.008}));
  EXPECT_THAT(share(0), HasValues({0}, kExact));
  EXPECT_THAT(share(1), HasValues({1}, kExact));
}

TEST(Random, CategoriesFollowTheSoftmax) {
  const Tensor logits = broadcast_to(log(make(f32, {1, 0, 2, 5})) + 100, {kDraws, 4});
  const Tensor draws = random::categorical(random::key(8), logits);
  EXPECT_THAT(draws, HasType(i64, {kDraws}));
  EXPECT_THAT(frequencies_of(draws, 4), HasValues({0.125, 0, 0.25, 0.625}, Tolerance{0.008}));
  EXPECT_THAT(any(draws == 1), HasValues({0}));
}

TEST(Random, PermutationsShuffleEveryPosition) {
  const Tensor order = random::permutation(random::key(9), kDraws);
  EXPECT_THAT(sort(order), IsExactly(arange(kDraws, i64)));
  EXPECT_THAT(moments_of(order / kDraws)[2], HasValues({0}, kSamplingError));
  EXPECT_THAT(mean(order[Slice{.stop = kDraws / 2}] < kDraws / 2), HasValues({0.5}, kSamplingError));
}

}  // namespace
}  // namespace weft::test
