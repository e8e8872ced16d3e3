#include <weft/nn/normalization.h>

#include "nn/pytorch_case.h"

namespace weft::test {
namespace {

TEST_P(MatchesPyTorch, LayerNorm) { check_layer("layer_norm", nn::LayerNorm(11)); }

TEST_P(MatchesPyTorch, LayerNormWithoutParameters) {
  check_layer("bare_layer_norm", nn::LayerNorm(11, {.eps = 0.5, .weight = false, .bias = false}));
}

TEST_P(MatchesPyTorch, RMSNorm) { check_layer("rms_norm", nn::RMSNorm(11, {.eps = 0.25})); }

TEST(LayerNorm, StartsAsPlainNormalization) {
  EXPECT_THAT(nn::LayerNorm(4)(tensor<float>({1, 2, 3, 4})),
              HasValues({-1.34164, -0.44721, 0.44721, 1.34164}));
}

TEST(LayerNorm, KeepsTheDTypeOfItsInput) {
  EXPECT_THAT(nn::LayerNorm(2)(cast(tensor<float>({1, 3}), DType::bf16)),
              IsTensor(DType::bf16, {2}, {-1, 1}));
}

TEST(RMSNorm, AddsTheMachineEpsilonByDefault) {
  // x^2 is half of f32's epsilon, 2^-23, and then all of f64's, 2^-52.
  EXPECT_THAT(nn::RMSNorm(1)(full({1}, 0x1p-12)), HasValues({std::sqrt(1.0 / 3)}));
  EXPECT_THAT(nn::RMSNorm(1, {.dtype = DType::f64})(full({1}, 0x1p-26, DType::f64)),
              HasValues({std::sqrt(0.5)}));
}

TEST(Normalization, SaysWhatWouldWork) {
  EXPECT_ERROR(nn::LayerNorm(4, {.weight = false, .bias = false})(ones({4, 3})), "LayerNorm", "[4, 3]",
               "[..., 4]");
  EXPECT_ERROR(nn::LayerNorm(4)(ones({4}, DType::i32)), "LayerNorm", "i32", "floats");
  EXPECT_ERROR(nn::LayerNorm(4, {.eps = -1}), "LayerNorm", "eps is -1");
  EXPECT_ERROR(nn::RMSNorm(4)(ones({3})), "RMSNorm", "[3]", "[..., 4]");
  EXPECT_ERROR(nn::RMSNorm(0), "RMSNorm", "width is 0");
}

}  // namespace
}  // namespace weft::test
