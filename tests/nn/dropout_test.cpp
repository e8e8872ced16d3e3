#include <weft/weft.h>

#include "support/inputs.h"
#include "support/matchers.h"

namespace weft::test {
namespace {

constexpr int64_t kSize = 4096;

double agreement(const Tensor& a, const Tensor& b) { return mean(a == b).item<double>(); }

TEST(Dropout, DropsItsRateAndScalesTheRest) {
  const Tensor y = nn::Dropout(0.75, Rngs(0))(ones({kSize}));

  EXPECT_TRUE(all((y == 0) | (y == 4)).item<bool>());
  EXPECT_NEAR(mean(y == 0).item<double>(), 0.75, 0.03);
}

TEST(Dropout, DrawsAnIndependentMaskForEachCallAndLayer) {
  const Rngs rngs(0);
  const nn::Dropout first(0.5, rngs);
  const nn::Dropout second(0.5, rngs);
  const Tensor x = ones({kSize});
  const Tensor y = first(x);

  EXPECT_NEAR(agreement(y, first(x)), 0.5, 0.05);
  EXPECT_NEAR(agreement(y, second(x)), 0.5, 0.05);
}

TEST(Dropout, DrawsTheSameMasksEagerAsArgumentAndAsCapture) {
  const nn::Dropout eager(0.5, Rngs(3));
  const nn::Dropout argument = clone(eager);
  const nn::Dropout capture = clone(eager);
  const auto with_argument = jit([](const nn::Dropout& layer, const Tensor& x) { return layer(x); });
  const auto with_capture = jit([&](const Tensor& x) { return capture(x); });
  const Tensor x = ones({kSize});

  for (int call = 0; call < 3; ++call) {
    const Tensor expected = eager(x);
    EXPECT_THAT(with_argument(argument, x), IsExactly(expected));
    EXPECT_THAT(with_capture(x), IsExactly(expected));
  }
  EXPECT_EQ(with_argument.stats().traces, 1);
  EXPECT_EQ(with_capture.stats().traces, 1);
}

TEST(Dropout, FollowsTheModeEagerAsArgumentAndAsCapture) {
  const nn::Dropout layer(0.5, Rngs(0));
  const auto with_argument = jit([](const nn::Dropout& given, const Tensor& x) { return given(x); });
  const auto with_capture = jit([&](const Tensor& x) { return layer(x); });
  const Tensor x = ones({kSize});

  for (const Mode mode : {Mode::train, Mode::eval, Mode::train, Mode::eval}) {
    set_mode(layer, mode);
    for (const Tensor& y : {layer(x), with_argument(layer, x), with_capture(x)}) {
      EXPECT_EQ(agreement(x, y), mode == Mode::eval ? 1 : 0);
    }
  }
}

TEST(Dropout, LeavesItsStreamAloneInEvalMode) {
  const nn::Dropout layer(0.5, Rngs(0));
  const nn::Dropout twin = clone(layer);
  const Tensor x = ones({kSize});
  {
    const ScopedMode evaluating(layer, Mode::eval);
    layer(x);
  }

  EXPECT_THAT(layer(x), IsExactly(twin(x)));
}

TEST(Dropout, UsesOneMaskForwardAndBackward) {
  const nn::Dropout layer(0.5, Rngs(0));
  const auto both = value_and_grad([&](const Tensor& x) {
    const Tensor y = layer(x);
    return std::pair(sum(y), y);
  });

  for (const auto& [value, gradient] : {both(ones({kSize})), jit(both)(ones({kSize}))}) {
    EXPECT_THAT(gradient, IsExactly(value.second));
  }
}

TEST(Dropout, KeepsEverythingAtRateZeroAndNothingAtRateOne) {
  const Tensor x = make(DType::f32, {-2, 3, kInf});
  const nn::Dropout everything_dropped(1, Rngs(0));

  EXPECT_THAT(nn::Dropout(0, Rngs(0))(x), IsExactly(x));
  EXPECT_THAT(everything_dropped(x), HasValues({0, 0, 0}));
  EXPECT_THAT(grad([&](const Tensor& v) { return sum(everything_dropped(v)); })(x), HasValues({0, 0, 0}));
}

TEST(Dropout, TakesANewRateWithoutCompilingAgain) {
  nn::Dropout layer(0.5, Rngs(0));
  const auto apply = jit([](const nn::Dropout& given, const Tensor& x) { return given(x); });
  apply(layer, ones({kSize}));
  layer.rate = 0.9;

  EXPECT_NEAR(mean(apply(layer, ones({kSize})) == 0).item<double>(), 0.9, 0.02);
  EXPECT_EQ(apply.stats().compiles, 1);
}

TEST(Dropout, KeepsTheDTypeAndDeviceOfItsInput) {
  const Tensor y = nn::Dropout(0.5, Rngs(0))(to(ones({8}, DType::bf16), Device::reference()));

  EXPECT_THAT(y, IsExactly(nn::Dropout(0.5, Rngs(0))(ones({8}, DType::bf16))));
  EXPECT_EQ(y.dtype(), DType::bf16);
  EXPECT_EQ(y.device(), Device::reference());
}

TEST(Dropout, RefusesBadRatesAndIntegers) {
  const Rngs rngs(0);
  nn::Dropout layer(0.1, rngs);

  EXPECT_ERROR(nn::Dropout(-0.1, rngs), "Dropout", "rate is -0.1", "from 0 to 1");
  EXPECT_ERROR(nn::Dropout(10, rngs), "Dropout", "rate is 10");
  EXPECT_ERROR(nn::Dropout(kNan, rngs), "Dropout", "from 0 to 1");
  EXPECT_ERROR(layer(ones({2}, DType::i32)), "Dropout", "i32", "floats");
  layer.rate = 2;
  EXPECT_ERROR(layer(ones({2})), "Dropout", "rate is 2");
}

}  // namespace
}  // namespace weft::test
