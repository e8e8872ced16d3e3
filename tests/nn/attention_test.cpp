#include <weft/nn/attention.h>

#include "nn/pytorch_case.h"
#include "support/inputs.h"

namespace weft::test {
namespace {

using nn::MultiHeadAttention;

Tensor call_with_inputs(const MultiHeadAttention& layer, const Tensor& x, const State& inputs) {
  const auto given = [&](std::string_view name) {
    return inputs.contains(name) ? inputs.at(name) : Tensor();
  };
  return layer(x, {.memory = given("memory"),
                   .mask = given("mask"),
                   .key_mask = given("key_mask"),
                   .positions = given("positions")});
}

TEST_P(MatchesPyTorch, SelfAttention) { check_layer("self_attention", MultiHeadAttention(8, 2, Rngs(0))); }

TEST_P(MatchesPyTorch, CrossAttentionToAPaddedMemory) {
  check_layer("cross_attention", MultiHeadAttention(8, 2, Rngs(0), {.memory_width = 6}), call_with_inputs);
}

TEST_P(MatchesPyTorch, AttentionWithABoolMaskAndPadding) {
  check_layer("bool_masked_attention", MultiHeadAttention(8, 2, Rngs(0)), call_with_inputs);
}

TEST_P(MatchesPyTorch, AttentionWithAFloatMaskAndPadding) {
  check_layer("float_masked_attention", MultiHeadAttention(8, 2, Rngs(0)), call_with_inputs);
}

TEST_P(MatchesPyTorch, CausalGroupedRotaryAttention) {
  const nn::MultiHeadAttentionOptions options{
      .key_heads = 2, .head_width = 4, .causal = true, .rotary = nn::RotaryOptions{}, .bias = false};
  check_layer("grouped_rotary_attention", MultiHeadAttention(6, 4, Rngs(0), options), call_with_inputs);
}

TEST(MultiHeadAttention, CountsPositionsFromZeroByDefault) {
  const MultiHeadAttention layer(8, 2, Rngs(0), {.rotary = nn::RotaryOptions{}});
  const Tensor x = Inputs().normal({2, 5, 8});

  EXPECT_THAT(layer(x), IsClose(layer(x, {.positions = arange(5)})));
  EXPECT_THAT(layer(x), ::testing::Not(IsClose(layer(x, {.positions = 2 * arange(5)}))));
}

TEST(MultiHeadAttention, StaysFiniteWhenEveryKeyIsPadding) {
  const MultiHeadAttention layer(8, 2, Rngs(0), {.bias_init = nn::init::ones()});
  const auto attend = [&] { return layer(ones({1, 3, 8}), {.key_mask = zeros({1, 3}, DType::bool_)}); };

  EXPECT_THAT(attend(), IsExactly(ones({1, 3, 8})));  // the output's bias alone
  for (const auto& [path, gradient] : grad(layer, [&] { return sum(attend()); })) {
    EXPECT_THAT(gradient, IsExactly(full_like(gradient, path == "output.bias" ? 3 : 0))) << path;
  }
}

TEST(MultiHeadAttention, StartsAsPyTorchsDoes) {
  const State self = state(MultiHeadAttention(64, 4, Rngs(0)));
  const State cross = state(MultiHeadAttention(64, 4, Rngs(0), {.memory_width = 32}));
  const auto has_bound = [](double bound) {
    return ::testing::ResultOf([](const Tensor& x) { return max(abs(x)); },
                               HasValues({bound}, Tolerance{.relative = 0.01}));
  };

  EXPECT_THAT(self.at("key.weight"), has_bound(std::sqrt(6.0 / (64 + 3 * 64))));
  EXPECT_THAT(cross.at("key.weight"), has_bound(std::sqrt(6.0 / (32 + 64))));
  EXPECT_THAT(self.at("output.weight"), has_bound(1.0 / 8));
  EXPECT_THAT(self.at("query.bias"), has_bound(0));
  EXPECT_THAT(self.at("output.bias"), has_bound(0));
}

TEST(MultiHeadAttention, GivesItsOutputAnInitializerOfItsOwnIfAsked) {
  const MultiHeadAttention alike(1, 1, Rngs(0), {.weight_init = nn::init::constant(2)});
  const MultiHeadAttention apart(
      1, 1, Rngs(0), {.weight_init = nn::init::constant(2), .output_init = nn::init::constant(3)});

  EXPECT_THAT(alike.output.get<nn::Linear>().weight.value(), HasValues({2}));
  EXPECT_THAT(apart.value.get<nn::Linear>().weight.value(), HasValues({2}));
  EXPECT_THAT(apart.output.get<nn::Linear>().weight.value(), HasValues({3}));
}

TEST(MultiHeadAttention, RefusesHeadsThatDoNotDivide) {
  const Rngs rngs(0);

  EXPECT_ERROR(MultiHeadAttention(10, 4, rngs), "MultiHeadAttention", "width of 10 among 4 heads",
               "divides 10");
  EXPECT_ERROR(MultiHeadAttention(8, 4, rngs, {.key_heads = 3}), "MultiHeadAttention", "3 key heads",
               "divides 4");
  EXPECT_ERROR(MultiHeadAttention(8, 0, rngs), "MultiHeadAttention", "heads is 0");
}

TEST(MultiHeadAttention, SaysWhatInputWouldWork) {
  const MultiHeadAttention self(8, 2, Rngs(0));
  const MultiHeadAttention cross(8, 2, Rngs(0), {.memory_width = 6});
  const MultiHeadAttention rotating(8, 2, Rngs(0), {.rotary = nn::RotaryOptions{}});
  const Tensor x = ones({3, 5, 8});

  EXPECT_ERROR(self(ones({5, 8})), "MultiHeadAttention", "[5, 8]", "[batch, length, 8]");
  EXPECT_ERROR(self(cast(x, DType::f64)), "MultiHeadAttention", "f64", "f32");
  EXPECT_ERROR(self(x, {.mask = ones({3, 5}, DType::bool_)}), "[3, 5]", "[3, 2, 5, 5]", "key_mask");
  EXPECT_ERROR(self(x, {.mask = ones({5, 5}, DType::i32)}), "i32", "bools or floats");
  EXPECT_ERROR(self(x, {.key_mask = ones({3, 5}, DType::i64)}), "key_mask", "i64", "bools");
  EXPECT_ERROR(self(x, {.positions = arange(5)}), "positions", "rotary");
  EXPECT_ERROR(cross(x), "no memory", "width 6");
  EXPECT_ERROR(cross(x, {.memory = x}), "memory of shape [3, 5, 8]", "[batch, length, 6]");
  EXPECT_ERROR(cross(x, {.memory = ones({2, 4, 6})}), "[3, 5, 8]", "[2, 4, 6]", "batch sizes");
  EXPECT_ERROR(rotating(x, {.memory = x}), "memory", "rotary");
}

}  // namespace
}  // namespace weft::test
