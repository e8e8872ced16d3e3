#include <weft/nn/rotary.h>

#include "nn/pytorch_case.h"
#include "support/inputs.h"

namespace weft::test {
namespace {

TEST_P(MatchesPyTorch, RotaryOfHalves) {
  check_function("half_split_rotary", [](const Tensor& x, const State&) { return nn::rotary(x); });
}

TEST_P(MatchesPyTorch, RotaryOfSomeNeighboursAtGivenPositions) {
  check_function("partial_interleaved_rotary", [](const Tensor& x, const State& inputs) {
    return nn::rotary(x, inputs.at("positions"),
                      {.base = 100, .pairing = nn::RotaryPairing::interleaved, .width = 4});
  });
}

TEST(Rotary, MakesDotProductsDependOnlyOnDistance) {
  const Tensor x = Inputs().normal({1, 2, 1, 8}, DType::f64);
  const auto dot_at = [&](int32_t first, int32_t second) {
    return sum(prod(nn::rotary(x, tensor({first, second})), 1));
  };

  EXPECT_THAT(dot_at(40, 43), IsClose(dot_at(0, 3)));
  EXPECT_THAT(dot_at(0, 4), ::testing::Not(IsClose(dot_at(0, 3))));
}

TEST(Rotary, TellsFarPositionsApartInBf16) {
  const Tensor x = make(DType::bf16, {1, 1, 1, 2}, {1, 0});

  EXPECT_THAT(nn::rotary(x, tensor({1001})),
              IsTensor(DType::bf16, {1, 1, 1, 2}, {std::cos(1001), std::sin(1001)}));
}

TEST(Rotary, FollowsTheDeviceOfItsInput) {
  EXPECT_EQ(nn::rotary(to(ones({1, 2, 1, 2}), Device::reference())).device(), Device::reference());
}

TEST(Rotary, SaysWhatWouldWork) {
  const Tensor x = ones({2, 3, 1, 4});

  EXPECT_ERROR(nn::rotary(ones({2, 3, 4})), "rotary", "[2, 3, 4]", "[batch, length, heads, head_width]");
  EXPECT_ERROR(nn::rotary(ones({2, 3, 1, 5})), "rotary", "5", "even");
  EXPECT_ERROR(nn::rotary(x, {.width = 6}), "rotary", "6 of a head's 4");
  EXPECT_ERROR(nn::rotary(x, {.base = 0}), "rotary", "base is 0");
  EXPECT_ERROR(nn::rotary(x, arange(2)), "rotary", "positions of shape [2]", "[3] or [2, 3]");
}

}  // namespace
}  // namespace weft::test
