#include <weft/graph/transforms/jit.h>

#include "backends/cuda/on_gpu.h"

// Attention in the dtypes that cuDNN takes, on both sides of each limit of its support.
namespace weft::test {
namespace {

struct Heads {
  int64_t queries = 40;
  int64_t keys = queries;
  int64_t width = 16;
  int64_t value_width = width;
  int64_t batch = 2;
  int64_t heads = 4;
  int64_t key_heads = heads;
};

/// A fourth input is the mask.
Expression attend(bool causal) {
  return [=](In x) {
    return attention(x[0], x[1], x[2], {.mask = x.size() > 3 ? x[3] : Tensor(), .causal = causal});
  };
}

/// Whether neither pass holds the scores, at a length where they would be most of its memory.
bool is_fused(DType dtype, bool causal, int64_t key_heads, bool is_padded) {
  constexpr int64_t kLength = 2048;
  constexpr int64_t kWidth = 72;  // too wide for the back end's own tiled kernels
  const DeviceScope scope(kGpu);
  TensorList inputs{zeros({2, kLength, 2, kWidth}, dtype)};
  inputs.resize(3, zeros({2, kLength, key_heads, kWidth}, dtype));
  if (is_padded) inputs.push_back(ones({2, 1, 1, kLength}, bool_));
  return jit(with_gradients(attend(causal))).trace(inputs).lower().compile().arena_bytes() <
         2 * 2 * kLength * kLength * size_of(f32);
}

class FusedAttention : public ::testing::TestWithParam<DType> {
 protected:
  Tensor normal(const Shape& shape) { return source_.normal(shape, GetParam()); }
  Tensor mask(const Shape& shape) { return source_.mask(shape, 0.7); }

  TensorList inputs_for(const Heads& sizes) {
    return {normal({sizes.batch, sizes.queries, sizes.heads, sizes.width}),
            normal({sizes.batch, sizes.keys, sizes.key_heads, sizes.width}),
            normal({sizes.batch, sizes.keys, sizes.key_heads, sizes.value_width})};
  }
  void add(std::string name, const Expression& f, const TensorList& inputs) {
    trials_.push_back(trial_of(std::move(name), with_gradients(f), inputs));
  }
  void add_causal_and_not(const Heads& sizes, const Tensor& seen = {}) {
    TensorList inputs = inputs_for(sizes);
    if (seen.defined()) inputs.push_back(seen);
    add("causal", attend(true), inputs);
    add("not causal", attend(false), inputs);
  }
  void check() { run_trials(std::exchange(trials_, {}), kOnlyCompiled); }

  void TearDown() override { check(); }

 private:
  Inputs source_;
  std::vector<Trial> trials_;
};

INSTANTIATE_TEST_SUITE_P(, FusedAttention,
                         ::testing::ValuesIn(by_target<std::vector<DType>>({bf16, f16}, {bf16})),
                         [](const auto& info) { return to_string(info.param); });

TEST_P(FusedAttention, NeverHoldsTheScores) {
  EXPECT_TRUE(is_fused(GetParam(), true, 2, false));
  EXPECT_TRUE(is_fused(GetParam(), true, 1, false));
  EXPECT_TRUE(is_fused(GetParam(), false, 2, true));
  EXPECT_FALSE(is_fused(f32, true, 2, false));
}

TEST_P(FusedAttention, OfManyLengths) {
  add_causal_and_not({.queries = by_target(256, 32)});
  add_causal_and_not({.queries = by_target(131, 19)});
  add_causal_and_not({.queries = 5, .keys = 70});
  add_causal_and_not({.queries = 1, .keys = 37});
  add_causal_and_not({.queries = 37, .keys = 9});
  add_causal_and_not({.queries = 3, .keys = 1});
}

TEST_P(FusedAttention, OfManyWidths) {
  for (const int64_t width : {8, 12, 72, 128, 256, 264})
    add("causal", attend(true), inputs_for({.queries = 9, .width = width, .heads = 2}));
  add_causal_and_not({.width = 48, .value_width = 32});
}

TEST_P(FusedAttention, WithSharedOrSingleHeads) {
  add_causal_and_not({.key_heads = 2});
  add_causal_and_not({.key_heads = 1});
  add_causal_and_not({.batch = 1, .heads = 1});
}

TEST_P(FusedAttention, WithMasks) {
  add_causal_and_not({.queries = 43}, mask({2, 1, 1, 43}));
  add_causal_and_not({.queries = 43}, mask({43, 43}));
  add_causal_and_not({.queries = 24, .keys = 40, .key_heads = 2}, mask({2, 4, 24, 40}));
}

TEST_P(FusedAttention, GivesZeroForQueriesThatSeeNoKey) {
  add_causal_and_not({}, mask({2, 1, 40, 1}));
  // The first sequence's keys are all hidden, and the second's until the last block of them.
  const int64_t keys = by_target(160, 24);
  add_causal_and_not({.queries = keys}, reshape(arange(2 * keys) > 2 * keys - 5, {2, 1, 1, keys}));
}

TEST_P(FusedAttention, HasFiniteGradientsWhenEveryScoreIsFarBelowZero) {
  for (const Heads& sizes : {Heads{.queries = 64}, Heads{.queries = 1, .keys = 128}}) {
    TensorList inputs = inputs_for(sizes);
    inputs[0] = inputs[0] + 6;
    inputs[1] = inputs[1] - 6;
    for (const Tensor& result : run(Execution::compiled, with_gradients(attend(false)), inputs))
      EXPECT_THAT(result.to_vector<double>(),
                  ::testing::Each(::testing::Truly([](double x) { return std::isfinite(x); })));
  }
}

TEST_P(FusedAttention, OfViews) {
  const auto third = [](X x, int64_t start) { return slice(x, -1, {start, start + 16}); };
  for (const int64_t start : {0, 1}) {
    add("one projection",
        [=](In x) {
          return attend(true)({third(x[0], start), third(x[0], start + 16), third(x[0], start + 32)});
        },
        {normal({2, 40, 4, 48 + start})});
  }
  add(
      "heads first",
      [](In x) { return attend(true)({swapaxes(x[0], 1, 2), swapaxes(x[1], 1, 2), swapaxes(x[2], 1, 2)}); },
      inputs_for({.queries = 4, .heads = 24}));
  add("shared keys", [](In x) { return attention(x[0], broadcast_to(x[1], x[0].shape()), flip(x[0], 1)); },
      {normal({2, 40, 4, 16}), normal({1, 40, 4, 16})});
}

TEST_P(FusedAttention, CanBeDeterministic) {
  const ScopedCudaOptions options({.deterministic = true});
  add_causal_and_not({.key_heads = 2});
  check();

  const TensorList inputs = inputs_for({.queries = by_target(1024, 32), .width = 64});
  const Function f = prepare(Execution::compiled, with_gradients(attend(true)));
  std::vector<TensorMatcher> first;
  for (const Tensor& result : f(inputs)) first.push_back(IsExactly(result));
  for (int again = 0; again < 3; ++again) EXPECT_EQ(first_mismatch(f(inputs), first), "");
}

}  // namespace
}  // namespace weft::test
