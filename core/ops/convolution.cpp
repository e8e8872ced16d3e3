#include <weft/core/autocast.h>
#include <weft/core/ops/common.h>
#include <weft/core/ops/convolution.h>
#include <weft/core/ops/window_sizes.h>

// The three ops are the partial derivatives of one trilinear form, sum(y * conv(x, weight)), so the gradients
// of each are the other two.
namespace weft {

using namespace detail;

namespace {

/// How far each window reaches.
Shape dilated_window(const ConvAttrs& attrs) {
  Shape span = attrs.window;
  for (int axis = 0; axis < span.rank(); ++axis) span[axis] = (span[axis] - 1) * attrs.dilation[axis] + 1;
  return span;
}

TensorTypes infer_conv(std::string_view name, TypeSpan inputs, const Attrs& attrs) {
  const auto& conv = std::get<ConvAttrs>(attrs);
  const Shape size =
      count_windows(name, conv.size, dilated_window(conv), conv.stride, {conv.pad_before, conv.pad_after});
  return {{image_shape(inputs[0].shape[0], size, inputs[1].shape[0]), inputs[0].dtype}};
}

TensorTypes infer_data_gradient(std::string_view /*name*/, TypeSpan inputs, const Attrs& attrs) {
  const auto& conv = std::get<ConvAttrs>(attrs);
  return {{image_shape(inputs[0].shape[0], conv.size, inputs[1].shape[1] * conv.groups), inputs[0].dtype}};
}

TensorTypes infer_weight_gradient(std::string_view /*name*/, TypeSpan inputs, const Attrs& attrs) {
  const auto& conv = std::get<ConvAttrs>(attrs);
  const Shape channels{inputs[0].shape[-1], inputs[1].shape[-1] / conv.groups};
  return {{channels.followed_by(conv.window), inputs[0].dtype}};
}

/// For the two ops that take (data, weight, optional bias). The data's cotangent is made last, by which time
/// the data's own memory may be free.
Tensors pull_back(const VjpArgs& a, Op opposite, const Tensor& y, const Tensor& x) {
  const Tensor& g = a.cotangent();
  Tensors cotangents(a.inputs.size());
  if (a.inputs.size() > 2 && a.wanted[2])
    cotangents[2] = sum(g, resolve_axes("conv", Axes::all(), g.shape().slice(0, -1)));
  if (a.wanted[1]) cotangents[1] = emit(Op::conv_weight_gradient, {y, x}, a.attrs);
  if (a.wanted[0]) cotangents[0] = emit(opposite, {g, a.inputs[1]}, a.attrs);
  return cotangents;
}

Tensors weight_gradient_vjp(const VjpArgs& a) {
  const auto of_y = [&] { return emit(Op::conv, {a.inputs[1], a.cotangent()}, a.attrs); };
  const auto of_x = [&] { return emit(Op::conv_data_gradient, {a.inputs[0], a.cotangent()}, a.attrs); };
  return {if_wanted(a, 0, of_y), if_wanted(a, 1, of_x)};
}

constexpr std::array kOps{
    OpDef{.id = Op::conv,
          .name = "conv",
          .kind = OpKind::library,
          .infer = infer_conv,
          .vjp =
              [](const VjpArgs& a) {
                return pull_back(a, Op::conv_data_gradient, a.cotangent(), a.inputs[0]);
              }},
    OpDef{.id = Op::conv_data_gradient,
          .name = "conv_data_gradient",
          .kind = OpKind::library,
          .infer = infer_data_gradient,
          .vjp = [](const VjpArgs& a) { return pull_back(a, Op::conv, a.inputs[0], a.cotangent()); }},
    OpDef{.id = Op::conv_weight_gradient,
          .name = "conv_weight_gradient",
          .kind = OpKind::library,
          .infer = infer_weight_gradient,
          .vjp = weight_gradient_vjp},
};

/// The attributes that do not depend on the direction, with the size of `x` and no padding yet.
template <class Options>
ConvAttrs checked_attrs(std::string_view op, const Tensor& x, const Tensor& weight, const Options& options) {
  require_floating(op, "an input", x);
  require_defined(op, "the weight", weight);
  const Shape size = spatial_size(op, x.shape());
  if (weight.rank() != x.rank() || weight.shape().elements() == 0) {
    fail(op, ": the input has shape ", x.shape(), " ([batch, size..., channels]) but the weight has shape ",
         weight.shape(),
         "; it needs two axes of channels, then a window for each size, and none may be empty");
  }
  if (x.dtype() != weight.dtype()) {
    fail(op, ": the input is ", type_of(x), " but the weight is ", type_of(weight), "; cast the input to ",
         weight.dtype());
  }
  if (weight.shape(0) % require_size(op, "groups", options.groups) != 0) {
    fail(op, ": cannot divide the weight ", weight.shape(), " into ", options.groups,
         " groups; choose a count that divides ", weight.shape(0));
  }
  ConvAttrs attrs{.size = size,
                  .window = weight.shape().slice(2),
                  .stride = resolve_per_axis(op, "stride", options.stride, size.rank(), 1),
                  .dilation = resolve_per_axis(op, "dilation", options.dilation, size.rank(), 1),
                  .groups = options.groups};
  for (int axis = 0; axis < size.rank(); ++axis) {
    // A window's span, and a transposed result's size, must not overflow.
    check_sizes(op, {attrs.window[axis], attrs.dilation[axis]});
    check_sizes(op, {size[axis], attrs.stride[axis]});
  }
  return attrs;
}

void require_channels(std::string_view op, const Tensor& x, const Tensor& weight, std::string_view layout,
                      int64_t channels) {
  if (x.shape(-1) == channels) return;
  fail(op, ": the input has shape ", x.shape(), ", but the weight ", weight.shape(), " (", layout,
       ") needs its last axis to be ", channels,
       x.shape(1) == channels ? "; channels come last, so use moveaxis(x, 1, -1)" : "");
}

Tensor emit_with_bias(std::string_view name, Op op, const Tensor& x, const Tensor& weight, const Tensor& bias,
                      int64_t channels, const ConvAttrs& attrs) {
  const TensorType bias_type{{channels}, weight.dtype()};
  if (bias.defined() && type_of(bias) != bias_type) {
    fail(name, ": the bias is ", type_of(bias), ", but the weight ", type_of(weight), " needs ", bias_type);
  }
  const DType working = product_dtype(x.dtype());
  Tensors inputs{cast(x, working), cast(weight, working)};
  if (bias.defined()) inputs.push_back(cast(bias, working));
  return cast(apply_op(def_of(op), span_of(inputs), attrs).front(), x.dtype());
}

}  // namespace

std::span<const OpDef> detail::convolution_ops() { return kOps; }

Tensor conv(const Tensor& x, const Tensor& weight, const Tensor& bias, const ConvOptions& options) {
  constexpr std::string_view kName = "conv";
  ConvAttrs attrs = checked_attrs(kName, x, weight, options);
  require_channels(kName, x, weight, "[out, in / groups, window...]", weight.shape(1) * attrs.groups);
  const auto [before, after] =
      resolve_padding(kName, options.padding, attrs.size, dilated_window(attrs), attrs.stride);
  attrs.pad_before = before;
  attrs.pad_after = after;
  return emit_with_bias(kName, Op::conv, x, weight, bias, weight.shape(0), attrs);
}

Tensor conv_transpose(const Tensor& x, const Tensor& weight, const Tensor& bias,
                      const ConvTransposeOptions& options) {
  constexpr std::string_view kName = "conv_transpose";
  ConvAttrs attrs = checked_attrs(kName, x, weight, options);
  require_channels(kName, x, weight, "[in, out / groups, window...]", weight.shape(0));
  const int axes = attrs.size.rank();
  const Shape span = dilated_window(attrs);
  const Shape extra = resolve_per_axis(kName, "output_padding", options.output_padding, axes, 0);
  for (int axis = 0; axis < axes; ++axis) attrs.size[axis] *= attrs.stride[axis];
  const auto [before, after] = resolve_padding(kName, options.padding, attrs.size, span, attrs.stride);
  attrs.pad_before = before;
  attrs.pad_after = after;

  // A result that is longer by a whole stride has one more window, whose input is zero.
  std::vector<std::pair<int64_t, int64_t>> widths(x.rank());
  for (int axis = 0; axis < axes; ++axis) {
    const int64_t stride = attrs.stride[axis];
    if (options.padding == Padding::same() && extra[axis] != 0)
      fail(kName, ": output_padding is ", extra, ", but Padding::same() fixes the result's size; leave it 0");
    if (extra[axis] >= std::max(stride, attrs.dilation[axis])) {
      fail(kName, ": output_padding is ", extra, "; it must be below the stride ", attrs.stride,
           " or the dilation ", attrs.dilation);
    }
    if (options.padding != Padding::same())
      attrs.size[axis] += span[axis] - stride - before[axis] - after[axis] + extra[axis];
    if (attrs.size[axis] < 1) {
      fail(kName, ": padding of ", before, " and ", after,
           " leaves nothing of the result for an input of shape ", x.shape(), "; use less");
    }
    widths[axis + 1].second = extra[axis] / stride;
  }
  const bool needs_zeros = std::ranges::any_of(widths, [](const auto& width) { return width.second > 0; });
  return emit_with_bias(kName, Op::conv_data_gradient, needs_zeros ? pad(x, widths) : x, weight, bias,
                        weight.shape(1) * attrs.groups, attrs);
}

}  // namespace weft
