#include <weft/core/ops/window_sizes.h>
#include <weft/nn/convolution.h>
#include <weft/nn/detail/checks.h>
#include <weft/nn/detail/params.h>

#include <array>
#include <cmath>

namespace weft::nn {
namespace {

template <int Rank>
constexpr std::string_view kConv = std::array{"Conv1d", "Conv2d", "Conv3d"}[Rank - 1];
template <int Rank>
constexpr std::string_view kConvTranspose =
    std::array{"ConvTranspose1d", "ConvTranspose2d", "ConvTranspose3d"}[Rank - 1];

Initializer or_default(const Initializer& chosen, const Shape& weight) {
  if (chosen) return chosen;
  const double bound = 1 / std::sqrt(static_cast<double>(weight.slice(1).elements()));
  return init::uniform(-bound, bound);
}

/// Checks every option now, so that a mistake is reported where it was written.
template <class Options>
Param make_weight(std::string_view layer, int rank, int64_t in_channels, int64_t out_channels,
                  const PerAxis& window, const Rngs& rngs, const Options& options) {
  detail::require_size(layer, "in_channels", in_channels);
  detail::require_size(layer, "out_channels", out_channels);
  const int64_t groups = detail::require_size(layer, "groups", options.groups);
  if (in_channels % groups != 0 || out_channels % groups != 0) {
    fail(layer, ": cannot divide ", in_channels, " input and ", out_channels, " output channels into ",
         groups, " groups; choose a count that divides both");
  }
  const Shape sizes = detail::resolve_per_axis(layer, "window", window, rank, 1);
  detail::resolve_padding(layer, options.padding, sizes, sizes,
                          detail::resolve_per_axis(layer, "stride", options.stride, rank, 1));
  detail::resolve_per_axis(layer, "dilation", options.dilation, rank, 1);

  Shape channels{out_channels, in_channels / groups};
  if constexpr (std::same_as<Options, ConvTransposeLayerOptions>) {
    detail::resolve_per_axis(layer, "output_padding", options.output_padding, rank, 0);
    channels = {in_channels, out_channels / groups};
  }
  const Shape shape = channels.followed_by(sizes);
  return detail::make_param(layer, or_default(options.weight_init, shape), rngs(), shape, options.dtype);
}

template <class Options>
std::optional<Param> make_bias(std::string_view layer, int64_t channels, const Param& weight,
                               const Rngs& rngs, const Options& options) {
  if (!options.bias) return std::nullopt;
  return detail::make_param(layer, or_default(options.bias_init, weight.value().shape()), rngs(), {channels},
                            options.dtype);
}

void check_input(std::string_view layer, int rank, const Tensor& x, int64_t channels) {
  constexpr std::array kSizes{"length", "height, width", "depth, height, width"};
  detail::require_floating(layer, "input", x);
  if (x.rank() == rank + 2 && x.shape(-1) == channels) return;
  const bool has_channels_first = x.rank() == rank + 2 && x.shape(1) == channels;
  fail(layer, ": got input of shape ", x.shape(), " but needs [batch, ", kSizes[rank - 1], ", ", channels,
       "]", has_channels_first ? "; channels come last, so use moveaxis(x, 1, -1)" : "");
}

}  // namespace

template <int Rank>
Conv<Rank>::Conv(int64_t in_channels, int64_t out_channels, const PerAxis& window, const Rngs& rngs,
                 const ConvLayerOptions& options)
    : weight(make_weight(kConv<Rank>, Rank, in_channels, out_channels, window, rngs, options)),
      bias(make_bias(kConv<Rank>, out_channels, weight, rngs, options)),
      geometry({options.stride, options.padding, options.dilation, options.groups}) {}

template <int Rank>
Tensor Conv<Rank>::operator()(const Tensor& x) const {
  check_input(kConv<Rank>, Rank, x, in_channels());
  return conv(x, weight.value(), detail::value_if_any(bias), *geometry);
}

template <int Rank>
ConvTranspose<Rank>::ConvTranspose(int64_t in_channels, int64_t out_channels, const PerAxis& window,
                                   const Rngs& rngs, const ConvTransposeLayerOptions& options)
    : weight(make_weight(kConvTranspose<Rank>, Rank, in_channels, out_channels, window, rngs, options)),
      bias(make_bias(kConvTranspose<Rank>, out_channels, weight, rngs, options)),
      geometry({options.stride, options.padding, options.output_padding, options.dilation, options.groups}) {}

template <int Rank>
Tensor ConvTranspose<Rank>::operator()(const Tensor& x) const {
  check_input(kConvTranspose<Rank>, Rank, x, in_channels());
  return conv_transpose(x, weight.value(), detail::value_if_any(bias), *geometry);
}

template class Conv<1>;
template class Conv<2>;
template class Conv<3>;
template class ConvTranspose<1>;
template class ConvTranspose<2>;
template class ConvTranspose<3>;

}  // namespace weft::nn
