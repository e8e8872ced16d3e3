#include "core/image_cases.h"

#include <weft/core/ops/batch_norm.h>
#include <weft/core/ops/convolution.h>
#include <weft/core/ops/pooling.h>
#include <weft/core/ops/resize.h>
#include <weft/graph/transforms/grad.h>

namespace weft::test {
namespace {

using In = const TensorList&;
using X = const Tensor&;
using Content::coarse, Content::mask, Content::positive;

constexpr std::span<const DType> kFloats = kFloatDTypes;

std::vector<InputSpec> coarse_inputs(std::initializer_list<std::string_view> shapes) {
  std::vector<InputSpec> specs;
  for (const std::string_view axes : shapes) specs.push_back({axes, coarse});
  return specs;
}

/// The gradient of `f` at `x`, so that a row's own result comes from a backward op.
Tensor pulled_back(const std::function<Tensor(X)>& f, X x, X cotangent) {
  return grad([&](X watched) { return sum(f(watched) * cotangent); })(x);
}

// Only a batch may be empty, so rows that put m or n anywhere else need elements.
std::vector<OpCase> convolution_cases() {
  static const ConvOptions awkward{
      .stride = {2, 1}, .padding = Padding::uneven({0, 2}, {1, 0}), .dilation = {1, 2}, .groups = 2};
  return {
      {"conv 1-D", kFloats, coarse_inputs({"2n3", "m33", "m"}),
       [](In x) { return conv(x[0], x[1], x[2], {.padding = 1}); }, kNeedsElements},
      {"conv 2-D", kFloats, coarse_inputs({"m432", "3233", "3"}),
       [](In x) { return conv(x[0], x[1], x[2], {.padding = Padding::same()}); }},
      {"conv 3-D", kFloats, coarse_inputs({"m3231", "21212"}),
       [](In x) { return conv(x[0], x[1], {}, {.stride = {1, 1, 2}, .padding = {0, 0, 1}}); }},
      {"pointwise conv", kFloats, coarse_inputs({"122n", "mn11"}), [](In x) { return conv(x[0], x[1]); },
       kNeedsElements},
      {"strided, dilated, grouped conv", kFloats, coarse_inputs({"m334", "2222", "2"}),
       [](In x) { return conv(x[0], x[1], x[2], awkward); }},
      {"depthwise conv", kFloats, coarse_inputs({"133n", "n122", "n"}),
       [](In x) { return conv(x[0], x[1], x[2], {.padding = Padding::same(), .groups = x[0].shape(-1)}); },
       kNeedsElements},
      {"transposed conv 1-D", kFloats, coarse_inputs({"13n", "nm3", "m"}),
       [](In x) {
         return conv_transpose(x[0], x[1], x[2], {.stride = 2, .padding = 1, .output_padding = 1});
       },
       kNeedsElements},
      {"transposed conv 2-D", kFloats, coarse_inputs({"m223", "3222", "2"}),
       [](In x) { return conv_transpose(x[0], x[1], x[2], {.stride = 2}); }},
      {"transposed conv 3-D", kFloats, coarse_inputs({"m2122", "21213"}),
       [](In x) {
         return conv_transpose(x[0], x[1], {},
                               {.stride = {1, 2, 2}, .padding = Padding::same(), .groups = 2});
       }},
      {"conv's data gradient", kFloats, coarse_inputs({"m232", "2222"}),
       [](In x) {
         const Tensor input = zeros_like(tile(x[0], {1, 2, 1, 2}));
         return pulled_back([&](X v) { return conv(v, x[1], {}, awkward); }, input, x[0]);
       }},
      {"conv's weight gradient", kFloats, coarse_inputs({"m334", "m232", "2222"}),
       [](In x) { return pulled_back([&](X w) { return conv(x[0], w, {}, awkward); }, x[2], x[1]); }},
      {"wide conv's weight gradient", kFloats, coarse_inputs({"123n", "123m", "mn13"}),
       [](In x) {
         return pulled_back([&](X w) { return conv(x[0], w, {}, {.padding = {0, 1}}); }, x[2], x[1]);
       },
       kNeedsElements},
  };
}

std::vector<OpCase> pooling_cases() {
  static const MaxPoolOptions overlapping{.stride = 2, .padding = 1};
  return {
      {"max_pool", kFloats, {{"m452"}}, [](In x) { return max_pool(x[0], 2); }, kBitExact},
      {"overlapping max_pool",
       kFloats,
       {{"143n"}},
       [](In x) { return max_pool(x[0], 3, overlapping); },
       kBitExact | kNeedsElements},
      {"large max_pool", kFloats, {{"m551"}}, [](In x) { return max_pool(x[0], {4, 5}); }, kBitExact},
      {"max_pool 1-D",
       kFloats,
       {{"2n3"}},
       [](In x) { return max_pool(x[0], 2, {.stride = 1, .padding = Padding::same()}); },
       kBitExact | kNeedsElements},
      {"max_pool 3-D", kFloats, {{"m2321"}}, [](In x) { return max_pool(x[0], {2, 1, 2}); }, kBitExact},
      {"max_pool's gradient", kFloats, coarse_inputs({"m452", "m222"}),
       [](In x) { return pulled_back([](X v) { return max_pool(v, 2); }, x[0], x[1]); }, kBitExact},
      {"overlapping max_pool's gradient", kFloats, coarse_inputs({"143n", "122n"}),
       [](In x) { return pulled_back([](X v) { return max_pool(v, 3, overlapping); }, x[0], x[1]); },
       kBitExact | kNeedsElements},
      {"avg_pool", kFloats, {{"m452"}}, [](In x) { return avg_pool(x[0], 2); }},
      {"overlapping avg_pool",
       kFloats,
       {{"143n"}},
       [](In x) { return avg_pool(x[0], 3, {.stride = 2, .padding = 1, .count_include_pad = false}); },
       kNeedsElements},
      {"large avg_pool", kFloats, {{"m3331"}}, [](In x) { return avg_pool(x[0], {3, 2, 3}); }},
      {"avg_pool's gradient",
       kFloats,
       {{"m82"}, {"m32"}},
       [](In x) {
         return pulled_back([](X v) { return avg_pool(v, 2, {.stride = 3, .padding = 1}); }, x[0], x[1]);
       }},
      {"resize_nearest by a factor",
       kAllDTypes,
       {{"m223"}},
       [](In x) { return resize_nearest(x[0], {4, 6}); },
       kBitExact},
      {"resize_nearest",
       kAllDTypes,
       {{"m342"}},
       [](In x) { return resize_nearest(x[0], {5, 2}); },
       kBitExact},
      {"resize_bilinear", kFloats, {{"m341"}}, [](In x) { return resize_bilinear(x[0], {4, 3}); }},
  };
}

std::vector<OpCase> norm_cases() {
  const std::vector<InputSpec> affine{{"m3n"}, {"n"}, {"n"}};
  return {
      {"batch_norm", kFloats, affine, [](In x) { return batch_norm(x[0], x[1], x[2], 0.1).output; }},
      {"batch_norm and relu", kFloats, affine,
       [](In x) { return relu(batch_norm(x[0], x[1], x[2], 0.1).output); }},
      {"batch statistics",
       kFloats,
       {{"m2n"}},
       [](In x) {
         const BatchNormResult result = batch_norm(x[0]);
         return stack({result.mean, result.variance});
       },
       kNeedsElements},
      {"gradient of batch_norm and relu",
       kFloats,
       {{"m3n"}, {"n"}, {"n"}, {"m3n"}},
       [](In x) {
         return pulled_back([&](X v) { return relu(batch_norm(v, x[1], x[2], 0.1).output); }, x[0], x[3]);
       }},
      {"masked batch_norm",
       kFloats,
       {{"m3n"}, {"n"}, {"m3", mask}},
       [](In x) { return batch_norm(x[0], x[1], {}, 0.1, x[2]).output; }},
      {"frozen_batch_norm",
       kFloats,
       {{"mn"}, {"n"}, {"n", positive}},
       [](In x) { return frozen_batch_norm(x[0], x[1], x[2]); }},
      {"group_norm", kFloats, {{"m36"}, {"6"}, {"6"}}, [](In x) { return group_norm(x[0], 2, x[1], x[2]); }},
  };
}

}  // namespace

std::vector<OpCase> image_cases() {
  std::vector<OpCase> cases;
  for (const auto family : {convolution_cases, pooling_cases, norm_cases})
    std::ranges::move(family(), std::back_inserter(cases));
  return cases;
}

}  // namespace weft::test
