#include <weft/nn/linear.h>

#include "nn/pytorch_case.h"

namespace weft::test {
namespace {

TEST_P(MatchesPyTorch, Linear) { check_layer("linear", nn::Linear(5, 4, Rngs(0))); }

TEST_P(MatchesPyTorch, LinearWithoutBiasOnAVector) {
  check_layer("linear_without_bias", nn::Linear(5, 4, Rngs(0), {.bias = false}));
}

TEST(Linear, ReadsItsWeightAsOutputsByInputs) {
  nn::Linear layer(2, 2, Rngs(0));
  load(layer, {{"weight", tensor<float>({1, 2, 3, 4}, {2, 2})}, {"bias", tensor<float>({5, 6})}});

  EXPECT_THAT(layer(ones({2})), IsTensor(DType::f32, {2}, {8, 13}));
}

TEST(Linear, StartsUniformWithinOneOverRootFanIn) {
  const nn::Linear layer(100, 400, Rngs(0));

  EXPECT_EQ(layer.in_features(), 100);
  EXPECT_EQ(layer.out_features(), 400);
  for (const auto& [path, value] : state(layer)) {
    EXPECT_THAT(max(value), HasValues({0.1}, Tolerance{.absolute = 0.005})) << path;
    EXPECT_THAT(min(value), HasValues({-0.1}, Tolerance{.absolute = 0.005})) << path;
  }
}

TEST(Linear, TakesInitializersAndADType) {
  const nn::Linear layer(
      3, 2, Rngs(0),
      {.weight_init = nn::init::constant(2), .bias_init = nn::init::ones(), .dtype = DType::bf16});

  EXPECT_THAT(layer(ones({3}, DType::bf16)), IsTensor(DType::bf16, {2}, {7, 7}));
}

TEST(Linear, DependsOnTheSeedAndOnItsPlaceInTheStream) {
  const Rngs rngs(7);
  const Tensor first = nn::Linear(4, 4, rngs).weight.value();

  EXPECT_THAT(nn::Linear(4, 4, Rngs(7)).weight.value(), IsExactly(first));
  EXPECT_THAT(nn::Linear(4, 4, rngs).weight.value(), ::testing::Not(IsClose(first)));
}

TEST(Linear, IsBuiltOnTheDefaultDeviceWhereverItsStreamLies) {
  const Rngs rngs(0);
  const DeviceScope scope(Device::reference());

  EXPECT_EQ(nn::Linear(3, 2, rngs)(ones({3})).device(), Device::reference());
}

TEST(Linear, TakesAnEmptyBatch) {
  EXPECT_THAT(nn::Linear(3, 2, Rngs(0))(zeros({0, 3})), HasType(DType::f32, {0, 2}));
}

TEST(Linear, SaysWhatInputWouldWork) {
  const nn::Linear layer(3, 2, Rngs(0));

  EXPECT_ERROR(layer(ones({4, 5})), "Linear", "[4, 5]", "[..., 3]");
  EXPECT_ERROR(layer(ones({})), "Linear", "[]", "[..., 3]");
  EXPECT_ERROR(layer(ones({3}, DType::f64)), "Linear", "f64", "cast(x, DType::f32)");
  EXPECT_ERROR(layer(to(ones({3}), Device::reference())), "Linear", "reference", "cpu");
  EXPECT_ERROR(layer(Tensor()), "Linear", "undefined");
}

TEST(Linear, RefusesBadSizesDTypesAndInitializers) {
  const Rngs rngs(0);
  const auto wrong_shape = [](const Tensor&, const Shape&, DType) { return ones({3, 2}); };

  EXPECT_ERROR(nn::Linear(0, 2, rngs), "Linear", "in_features is 0", "1 or more");
  EXPECT_ERROR(nn::Linear(3, -2, rngs), "Linear", "out_features is -2");
  EXPECT_ERROR(nn::Linear(3, 2, rngs, {.dtype = DType::i32}), "Linear", "i32", "f32");
  EXPECT_ERROR(nn::Linear(3, 2, rngs, {.weight_init = wrong_shape}), "Linear", "f32[3, 2]", "f32[2, 3]");
}

}  // namespace
}  // namespace weft::test
