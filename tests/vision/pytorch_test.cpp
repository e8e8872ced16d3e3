#include <weft/core/ops/resize.h>
#include <weft/models/unet.h>
#include <weft/nn/pooling.h>

#include "nn/pytorch_case.h"

namespace weft::test {
namespace {

using X = const Tensor&;

template <class Layer>
struct WithInput {
  WithInput(std::string_view name, Layer given)
      : layer(std::move(given)), x(load_case(name).leaves.at("x")) {}

  Layer layer;
  Param x;

  WEFT_MODULE(WithInput, layer, x)
};

void expect_updated_statistics(std::string_view name, const State& statistics) {
  const State entries = io::load_safetensors(WEFT_PYTORCH_FIXTURES "/pytorch.safetensors");
  ASSERT_GT(statistics.size(), 0);
  for (const auto& [path, value] : statistics)
    EXPECT_THAT(value, IsClose(entries.at(detail::concat(name, "/updated/", path)))) << path;
}

TEST_P(MatchesPyTorch, Convolutions) {
  const Rngs rngs(0);
  check_layer("conv1d", nn::Conv1d(3, 5, 4, rngs, {.stride = 3, .padding = 2}));
  check_layer("conv2d", nn::Conv2d(5, 9, 3, rngs, {.padding = 1}));
  check_layer("conv3d", nn::Conv3d(2, 3, {2, 3, 1}, rngs,
                                   {.stride = {1, 2, 2}, .padding = Padding::valid(), .bias = false}));
  check_layer("same_conv", nn::Conv2d(2, 3, {4, 2}, rngs, {.padding = Padding::same(), .dilation = {1, 3}}));
  check_layer(
      "grouped_conv",
      nn::Conv2d(4, 6, {3, 2}, rngs, {.stride = {2, 1}, .padding = {1, 2}, .dilation = {1, 2}, .groups = 2}));
  check_layer("depthwise_conv", nn::Conv2d(3, 6, 3, rngs, {.stride = 2, .padding = 1, .groups = 3}));
}

TEST_P(MatchesPyTorch, TransposedConvolutions) {
  const Rngs rngs(0);
  check_layer("transposed1d",
              nn::ConvTranspose1d(3, 2, 3, rngs, {.stride = 2, .padding = 1, .output_padding = 1}));
  check_layer("transposed2d", nn::ConvTranspose2d(6, 3, 2, rngs, {.stride = 2}));
  check_layer("transposed3d",
              nn::ConvTranspose3d(2, 3, {1, 2, 3}, rngs, {.stride = {2, 1, 2}, .bias = false}));
  const nn::ConvTransposeLayerOptions awkward{
      .stride = {3, 1}, .padding = {2, 0}, .output_padding = {1, 2}, .dilation = {1, 3}, .groups = 2};
  check_layer("grouped_transposed", nn::ConvTranspose2d(4, 6, 3, rngs, awkward));
}

TEST_P(MatchesPyTorch, MaxPooling) {
  check_function("max_pool1d", [](X x, const State&) { return max_pool(x, 2, {.stride = 3}); });
  check_layer("max_pool2d", nn::MaxPool(2));
  check_layer("max_pool3d", nn::MaxPool({2, 1, 3}));
  check_layer("overlapping_max_pool", nn::MaxPool(3, {.stride = 2, .padding = 1}));
  check_layer("global_max_pool", nn::GlobalMaxPool{});
}

TEST_P(MatchesPyTorch, AvgPooling) {
  check_layer("average_pool", nn::AvgPool({2, 3}));
  check_layer("padded_average_pool", nn::AvgPool(3, {.stride = 2, .padding = 1}));
  check_layer("inner_average_pool", nn::AvgPool(3, {.stride = 2, .padding = 1, .count_include_pad = false}));
  check_layer("global_average_pool", nn::GlobalAvgPool{});
}

TEST_P(MatchesPyTorch, Resizing) {
  check_function("nearest_by_factors", [](X x, const State&) { return resize_nearest(x, {9, 2}); });
  check_function("nearest", [](X x, const State&) { return resize_nearest(x, {46, 5}); });
  check_function("linear", [](X x, const State&) { return resize_bilinear(x, 12); });
  check_function("bilinear", [](X x, const State&) { return resize_bilinear(x, {7, 4}); });
  check_function("corner_bilinear",
                 [](X x, const State&) { return resize_bilinear(x, {7, 1}, {.align_corners = true}); });
  check_function("trilinear", [](X x, const State&) { return resize_bilinear(x, {4, 5, 2}); });
}

TEST_P(MatchesPyTorch, GroupNorm) {
  check_layer("group_norm", nn::GroupNorm(2, 6));
  check_layer("instance_norm", nn::GroupNorm(3, 3, {.eps = 0.1, .weight = false, .bias = false}));
}

TEST_P(MatchesPyTorch, BatchNormAndUNetWithTheirRunningStatistics) {
  const auto check = [](std::string_view name, Mode mode, auto layer) {
    SCOPED_TRACE(name);
    WithInput model(name, std::move(layer));
    set_mode(model, mode);
    check_model(name, model, [&](const State&) { return model.layer(model.x.value()); });
    expect_updated_statistics(name, state(model, of<BatchStat>));
  };
  check("batch_norm", Mode::train, nn::BatchNorm(5));
  check("batch_norm_of_rows", Mode::train,
        nn::BatchNorm(19, {.eps = 0.1, .momentum = 0.3, .weight = false, .bias = false}));
  check("batch_norm_in_eval", Mode::eval, nn::BatchNorm(5));
  check("unet", Mode::train,
        models::UNet({.in_channels = 2, .classes = 3, .base_width = 4, .depth = 2}, Rngs(0)));
  check("unet_in_eval", Mode::eval, models::UNet({.classes = 1, .base_width = 3, .depth = 1}, Rngs(0)));
}

}  // namespace
}  // namespace weft::test
