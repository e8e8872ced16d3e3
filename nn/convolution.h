#pragma once

#include <weft/core/ops/convolution.h>
#include <weft/graph/module/rngs.h>
#include <weft/nn/initializers.h>

#include <optional>

// Both map [batch, size..., in_channels] to [batch, size..., out_channels].
namespace weft::nn {

/// The first four are `weft::ConvOptions`.
struct ConvLayerOptions {
  PerAxis stride = 1;
  Padding padding = 0;
  PerAxis dilation = 1;
  int64_t groups = 1;
  /// Whether to learn a bias.
  bool bias = true;
  /// Both default to PyTorch's: uniform within 1 / sqrt(n) of 0, where n is the size of `weight[0]`.
  Initializer weight_init;
  Initializer bias_init;
  /// Of the parameters.
  DType dtype = DType::f32;
};

/// `conv` with a learned weight and bias, over `Rank` spatial axes.
template <int Rank>
class Conv {
  static_assert(Rank >= 1 && Rank <= 3);

 public:
  Conv(int64_t in_channels, int64_t out_channels, const PerAxis& window, const Rngs& rngs,
       const ConvLayerOptions& options = {});

  Tensor operator()(const Tensor& x) const;

  int64_t in_channels() const { return weight.value().shape(1) * geometry->groups; }
  int64_t out_channels() const { return weight.value().shape(0); }

  Param weight;               // [out_channels, in_channels / groups, window...]
  std::optional<Param> bias;  // [out_channels]

  WEFT_MODULE(Conv, weight, bias, geometry)

 private:
  Static<ConvOptions> geometry;
};

using Conv1d = Conv<1>;
using Conv2d = Conv<2>;
using Conv3d = Conv<3>;

/// The first five are `weft::ConvTransposeOptions`, and the rest as in `ConvLayerOptions`.
struct ConvTransposeLayerOptions {
  PerAxis stride = 1;
  Padding padding = 0;
  PerAxis output_padding = 0;
  PerAxis dilation = 1;
  int64_t groups = 1;
  bool bias = true;
  Initializer weight_init;
  Initializer bias_init;
  DType dtype = DType::f32;
};

/// `conv_transpose` with a learned weight and bias, over `Rank` spatial axes.
template <int Rank>
class ConvTranspose {
  static_assert(Rank >= 1 && Rank <= 3);

 public:
  ConvTranspose(int64_t in_channels, int64_t out_channels, const PerAxis& window, const Rngs& rngs,
                const ConvTransposeLayerOptions& options = {});

  Tensor operator()(const Tensor& x) const;

  int64_t in_channels() const { return weight.value().shape(0); }
  int64_t out_channels() const { return weight.value().shape(1) * geometry->groups; }

  Param weight;               // [in_channels, out_channels / groups, window...]
  std::optional<Param> bias;  // [out_channels]

  WEFT_MODULE(ConvTranspose, weight, bias, geometry)

 private:
  Static<ConvTransposeOptions> geometry;
};

using ConvTranspose1d = ConvTranspose<1>;
using ConvTranspose2d = ConvTranspose<2>;
using ConvTranspose3d = ConvTranspose<3>;

}  // namespace weft::nn
