#include <weft/nn/convolution.h>

#include "core/execution.h"

namespace weft::test {
namespace {

using In = const TensorList&;

Tensor signal(const std::vector<float>& values) { return reshape(tensor(values), {1, -1, 1}); }
Tensor window(const std::vector<float>& values) { return reshape(tensor(values), {1, 1, -1}); }

TEST(Conv, SlidesItsWindowWithoutFlippingIt) {
  const auto gives = [](const ConvOptions& options, const std::vector<double>& expected) {
    return always_gives([&](In in) { return conv(in[0], in[1], {}, options); },
                        {signal({1, 2, 3, 4}), window({1, 10, 100})}, HasValues(expected));
  };
  EXPECT_TRUE(gives({}, {321, 432}));
  EXPECT_TRUE(gives({.padding = Padding::same()}, {210, 321, 432, 43}));
  EXPECT_TRUE(gives({.stride = 2, .padding = Padding::same()}, {321, 43}));  // the odd zero goes last
  EXPECT_TRUE(gives({.stride = 2, .padding = 1}, {210, 432}));
  EXPECT_TRUE(gives({.padding = Padding::uneven(2, 0)}, {100, 210, 321, 432}));
  EXPECT_TRUE(gives({.padding = 1, .dilation = 2}, {420, 31}));
}

TEST(ConvTranspose, NeitherFlipsNorShifts) {
  const auto gives = [](const Tensor& weight, const Padding& padding, const std::vector<double>& expected) {
    return always_gives(
        [&](In in) { return conv_transpose(in[0], in[1], {}, {.stride = 2, .padding = padding}); },
        {signal({1, 2, 3}), weight}, HasValues(expected));
  };
  const Tensor weight = window({1, 10, 100});
  EXPECT_TRUE(gives(weight, 0, {1, 10, 102, 20, 203, 30, 300}));
  EXPECT_TRUE(gives(weight, 1, {10, 102, 20, 203, 30}));
  EXPECT_TRUE(gives(weight, Padding::same(), {1, 10, 102, 20, 203, 30}));
  EXPECT_TRUE(gives(flip(weight, -1), 0, {100, 10, 201, 20, 302, 30, 3}));
}

TEST(ConvTranspose, IsTheAdjointOfConv) {
  Inputs source;
  const Tensor x = source.normal({2, 12, 12, 4}, f64);
  for (const int64_t size : {1, 2, 3, 5}) {
    for (const int64_t stride : {1, 2, 3, 4}) {
      const Tensor weight = source.normal({6, 2, size, 2}, f64);
      const Tensor y = conv(x, weight, {}, {stride, Padding::same(), {2, 1}, 2});
      const Tensor probe = source.normal(y.shape(), f64);
      const Tensor back = conv_transpose(probe, weight, {}, {stride, Padding::same(), 0, {2, 1}, 2});
      EXPECT_THAT(sum(x * back), IsClose(sum(y * probe))) << "window " << size << ", stride " << stride;
    }
  }
}

TEST(ConvTranspose, HasGradientsThatKeepItsWindow) {
  const Function f = as_function([](In in) { return conv_transpose(in[0], in[1], {}, {.stride = 2}); });
  const std::string graph =
      lowered_text(gradient_of(scalar_loss(f)), {ones({1, 9, 9, 4}), ones({4, 3, 2, 2})});
  for (const char* op : {"= conv{", "= conv_data_gradient{", "= conv_weight_gradient{"})
    EXPECT_THAT(graph, testing::HasSubstr(op + std::string("size=[18, 18], window=[2, 2]")));
}

TEST(Conv, SaysWhatWouldWork) {
  const Tensor x = ones({1, 5, 5, 4});
  const Tensor weight = ones({6, 4, 3, 3});
  EXPECT_ERROR(conv(ones({5, 4}), weight), "conv", "[5, 4]", "[batch, size..., channels]");
  EXPECT_ERROR(conv(ones({1, 4, 5, 5}), weight), "[1, 4, 5, 5]", "channels come last");
  EXPECT_ERROR(conv(x, ones({6, 4, 3})), "[6, 4, 3]", "a window for each size");
  EXPECT_ERROR(conv(cast(x, i32), weight), "i32", "floats");
  EXPECT_ERROR(conv(cast(x, bf16), weight), "cast the input to f32");
  EXPECT_ERROR(conv(x, weight, ones({4})), "bias", "f32[4]", "f32[6]");
  EXPECT_ERROR(conv(x, weight, {}, {.stride = 0}), "stride is 0", "1 or more");
  EXPECT_ERROR(conv(x, weight, {}, {.stride = {1, 1, 1}}), "[1, 1, 1]", "2 spatial axes");
  EXPECT_ERROR(conv(x, weight, {}, {.padding = -1}), "padding is -1");
  EXPECT_ERROR(conv(x, weight, {}, {.dilation = 3}), "spans [7, 7]", "[5, 5]");
  EXPECT_ERROR(conv(x, weight, {}, {.groups = 4}), "4 groups", "divides 6");
  EXPECT_ERROR(conv(ones({1, 0, 5, 4}), weight), "only the batch may be empty");
}

TEST(ConvTranspose, SaysWhatWouldWork) {
  const Tensor x = ones({1, 2, 4});
  const Tensor weight = ones({4, 6, 3});
  EXPECT_ERROR(conv_transpose(x, ones({6, 4, 3})), "conv_transpose", "[in, out / groups, window...]");
  EXPECT_ERROR(conv_transpose(x, weight, {}, {.padding = 2}), "leaves nothing");
  EXPECT_ERROR(conv_transpose(x, weight, {}, {.stride = 2, .output_padding = 2}), "below the stride");
  EXPECT_ERROR(conv_transpose(x, weight, {}, {.stride = 2, .padding = Padding::same(), .output_padding = 1}),
               "leave it 0");
}

TEST(ConvLayers, StartWithinPyTorchsBounds) {
  const Rngs rngs(0);
  const nn::Conv2d forward(8, 64, {2, 8}, rngs, {.groups = 2});    // 4 * 16 values in each row
  const nn::ConvTranspose2d back(64, 32, 2, rngs, {.groups = 2});  // 16 * 4
  for (const Param* param : {&forward.weight, &*forward.bias, &back.weight, &*back.bias})
    EXPECT_THAT(max(abs(param->value())).item<double>(),
                testing::AllOf(testing::Gt(0.1), testing::Le(0.125)));
}

TEST(ConvLayers, SayWhatWouldWork) {
  const Rngs rngs(0);
  EXPECT_ERROR(nn::Conv2d(0, 4, 3, rngs), "Conv2d", "in_channels is 0");
  EXPECT_ERROR(nn::Conv1d(4, 4, {3, 3}, rngs), "Conv1d", "window is [3, 3]", "1 spatial axis");
  EXPECT_ERROR(nn::Conv3d(4, 6, 3, rngs, {.groups = 4}), "Conv3d", "4 groups");
  EXPECT_ERROR(nn::ConvTranspose2d(4, 4, 3, rngs, {.stride = 0}), "ConvTranspose2d", "stride is 0");
  EXPECT_ERROR(nn::Conv2d(3, 4, 3, rngs)(ones({8, 8, 3})), "[batch, height, width, 3]");
  EXPECT_ERROR(nn::Conv2d(3, 4, 3, rngs)(ones({1, 3, 8, 8})), "moveaxis(x, 1, -1)");
}

}  // namespace
}  // namespace weft::test
