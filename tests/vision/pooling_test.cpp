#include <weft/core/ops/pooling.h>
#include <weft/core/ops/resize.h>

#include "core/execution.h"

namespace weft::test {
namespace {

using In = const TensorList&;

Tensor signal(const std::vector<double>& values) { return make(f32, {1, std::ssize(values), 1}, values); }

Expression slope_of(const Expression& f) {
  return [f](In in) { return gradient_of([&](In watched) { return sum(f(watched)); })(in).front(); };
}

TEST(MaxPool, NeverChoosesPaddingAndAlwaysNan) {
  const Expression pool = [](In in) { return max_pool(in[0], 2, {.padding = 1}); };
  const Tensor x = signal({-kInf, 1, kNan, kNan, 2, -3});
  EXPECT_TRUE(always_gives(pool, {x}, HasValues({-kInf, kNan, kNan, -3})));
  EXPECT_TRUE(always_gives(slope_of(pool), {x}, HasValues({1, 0, 1, 1, 0, 1})));
}

TEST(MaxPool, GivesATiesGradientToItsFirstElement) {
  const Expression pool = [](In in) { return max_pool(in[0], 2, {.stride = 1}); };
  EXPECT_TRUE(always_gives(slope_of(pool), {reshape(tensor<float>({0, 7, 7, 7, 7, 7}), {1, 2, 3, 1})},
                           HasValues({0, 2, 0, 0, 0, 0})));
}

TEST(AvgPool, CountsPaddingOnlyIfAsked) {
  const auto gives = [](bool count_include_pad, const std::vector<double>& expected) {
    const AvgPoolOptions options{.padding = Padding::same(), .count_include_pad = count_include_pad};
    return always_gives([&](In in) { return avg_pool(in[0], 2, options); }, {signal({1, 3, 8})},
                        HasValues(expected));
  };
  EXPECT_TRUE(gives(true, {2, 4}));
  EXPECT_TRUE(gives(false, {2, 8}));
}

TEST(AvgPool, AddsUpNarrowFloatsInF32) {
  EXPECT_TRUE(always_gives([](In in) { return avg_pool(in[0], 32); }, {ones({1, 32, 32, 2}, bf16)},
                           IsTensor(bf16, {1, 1, 1, 2}, {1, 1}, kExact)));
}

TEST(Resize, KeepsLabelsAndInterpolatesPixels) {
  const Tensor labels = cast(signal({0, 200}), u8);
  EXPECT_TRUE(always_gives([](In in) { return resize_nearest(in[0], 5); }, {labels},
                           IsTensor(u8, {1, 5, 1}, {0, 0, 0, 200, 200})));
  EXPECT_TRUE(always_gives([](In in) { return resize_bilinear(in[0], 4); }, {labels},
                           IsTensor(f32, {1, 4, 1}, {0, 50, 150, 200})));
}

TEST(PoolingAndResizing, SayWhatWouldWork) {
  const Tensor x = ones({1, 3, 3, 2});
  EXPECT_ERROR(max_pool(x, 4), "max_pool", "spans [4, 4]", "[3, 3]");
  EXPECT_ERROR(max_pool(x, 0), "window is 0");
  EXPECT_ERROR(max_pool(cast(x, i32), 2), "i32", "floats");
  EXPECT_ERROR(avg_pool(x, 2, {.padding = 2}), "avg_pool", "narrower than the window");
  EXPECT_ERROR(global_avg_pool(ones({3, 2})), "global_avg_pool", "[batch, size..., channels]");
  EXPECT_ERROR(resize_nearest(x, {4, 0}), "resize_nearest", "size is [4, 0]");
  EXPECT_ERROR(resize_bilinear(x, {4, 4, 2}), "resize_bilinear", "2 spatial axes");
}

}  // namespace
}  // namespace weft::test
