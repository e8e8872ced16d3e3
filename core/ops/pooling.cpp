#include <weft/core/ops/common.h>
#include <weft/core/ops/pooling.h>
#include <weft/core/ops/pooling_windows.h>
#include <weft/core/ops/window_sizes.h>

#include <numeric>

namespace weft {

using namespace detail;

namespace {

Tensors define_max_pool(TensorSpan inputs, const Attrs& attrs) {
  const PoolingWindows windows(std::get<PoolAttrs>(attrs));
  return {windows.to_image(windows.fold(windows.parts(inputs[0], -kInfinity), Op::maximum, Op::reduce_max))};
}

Tensors define_max_pool_backward(TensorSpan inputs, const Attrs& attrs) {
  const Tensor& x = inputs[1];
  const PoolingWindows windows(std::get<PoolAttrs>(attrs));
  // The elements of one channel are numbered. Padding has the number after the last, so it never comes first.
  const Shape one_channel = x.shape().with(0, 1).with(-1, 1);
  const int64_t none = one_channel.elements();
  const DType index_dtype = std::in_range<int32_t>(none) ? DType::i32 : DType::i64;
  const Tensor positions = reshape(iota(none, index_dtype, x.device()), one_channel);

  const Tensors values = windows.parts(x, -kInfinity);
  Tensors candidates = windows.parts(positions, none);
  const Tensor largest = windows.fold(values, Op::maximum, Op::reduce_max);
  for (size_t i = 0; i < values.size(); ++i)
    candidates[i] = where((values[i] == largest) | isnan(values[i]), candidates[i], none);
  const Tensor chosen = windows.to_image(windows.fold(candidates, Op::minimum, Op::reduce_min));

  const Tensor own_position = windows.cells(positions);
  const Tensors chosen_by_cover = windows.covers(chosen);
  Tensors shares = windows.covers(inputs[0]);
  for (size_t i = 0; i < shares.size(); ++i)
    shares[i] = where(chosen_by_cover[i] == own_position, shares[i], 0);
  return {windows.sum_over_covers(shares)};
}

Tensors define_avg_pool(TensorSpan inputs, const Attrs& attrs) {
  const auto& pool = std::get<PoolAttrs>(attrs);
  const PoolingWindows windows(pool);
  const Tensor totals = windows.fold(windows.parts(inputs[0], 0), Op::add, Op::reduce_sum);
  return {windows.to_image(totals / pool.window.elements())};
}

Tensors define_avg_pool_backward(TensorSpan inputs, const Attrs& attrs) {
  const auto& pool = std::get<PoolAttrs>(attrs);
  const PoolingWindows windows(pool);
  Tensors shares = windows.covers(inputs[0] / pool.window.elements());
  for (size_t i = 0; i < shares.size(); ++i) shares[i] = windows.within_reach(i, shares[i]);
  return {windows.sum_over_covers(shares)};
}

TensorTypes infer_pool(std::string_view name, TypeSpan inputs, const Attrs& attrs) {
  const auto& [size, window, stride, before, after] = std::get<PoolAttrs>(attrs);
  const auto& [shape, dtype] = inputs[0];
  return {
      {image_shape(shape[0], count_windows(name, size, window, stride, {before, after}), shape[-1]), dtype}};
}

TensorTypes infer_pool_backward(std::string_view /*name*/, TypeSpan inputs, const Attrs& attrs) {
  const auto& [shape, dtype] = inputs[0];
  return {{image_shape(shape[0], std::get<PoolAttrs>(attrs).size, shape[-1]), dtype}};
}

constexpr std::array kOps{
    OpDef{.id = Op::max_pool,
          .name = "max_pool",
          .kind = OpKind::composite,
          .infer = infer_pool,
          .vjp = [](const VjpArgs& a) -> Tensors {
            return {emit(Op::max_pool_backward, {a.cotangent(), a.inputs[0]}, a.attrs)};
          },
          .decomposition = define_max_pool},
    OpDef{.id = Op::max_pool_backward,
          .name = "max_pool_backward",
          .kind = OpKind::composite,
          .infer = infer_pool_backward,
          .decomposition = define_max_pool_backward},
    OpDef{.id = Op::avg_pool,
          .name = "avg_pool",
          .kind = OpKind::composite,
          .infer = infer_pool,
          .vjp = [](const VjpArgs& a) -> Tensors {
            return {emit(Op::avg_pool_backward, {a.cotangent()}, a.attrs)};
          },
          .decomposition = define_avg_pool},
    OpDef{.id = Op::avg_pool_backward,
          .name = "avg_pool_backward",
          .kind = OpKind::composite,
          .infer = infer_pool_backward,
          .vjp = [](const VjpArgs& a) -> Tensors { return {emit(Op::avg_pool, {a.cotangent()}, a.attrs)}; },
          .decomposition = define_avg_pool_backward},
};

PoolAttrs checked_attrs(std::string_view op, const Tensor& x, const PerAxis& window,
                        const std::optional<PerAxis>& stride, const Padding& padding) {
  require_floating(op, "an input", x);
  PoolAttrs attrs{.size = spatial_size(op, x.shape())};
  const int axes = attrs.size.rank();
  attrs.window = resolve_per_axis(op, "window", window, axes, 1);
  check_sizes(op, attrs.window);
  attrs.stride = resolve_per_axis(op, "stride", stride.value_or(window), axes, 1);
  const auto [before, after] = resolve_padding(op, padding, attrs.size, attrs.window, attrs.stride);
  for (int axis = 0; axis < axes; ++axis) {
    if (std::max(before[axis], after[axis]) >= attrs.window[axis]) {
      fail(op, ": padding of ", before, " and ", after, " would fill a whole window of ", attrs.window,
           "; it must be narrower than the window");
    }
  }
  attrs.pad_before = before;
  attrs.pad_after = after;
  return attrs;
}

Axes spatial_axes(std::string_view op, const Tensor& x) {
  require_floating(op, "an input", x);
  std::vector<int> axes(spatial_size(op, x.shape()).rank());
  std::iota(axes.begin(), axes.end(), 1);
  return axes;
}

}  // namespace

std::span<const OpDef> detail::pooling_ops() { return kOps; }

Tensor max_pool(const Tensor& x, const PerAxis& window, const MaxPoolOptions& options) {
  return emit(Op::max_pool, {x}, checked_attrs("max_pool", x, window, options.stride, options.padding));
}

Tensor avg_pool(const Tensor& x, const PerAxis& window, const AvgPoolOptions& options) {
  const PoolAttrs attrs = checked_attrs("avg_pool", x, window, options.stride, options.padding);
  if (options.count_include_pad) return emit(Op::avg_pool, {x}, attrs);
  const Tensor inside = broadcast_to(wide_scalar(1, x), image_shape(1, attrs.size, 1));
  const Tensor with_zeros = emit(Op::avg_pool, {to_wide_floating(x)}, attrs);
  return cast(with_zeros / emit(Op::avg_pool, {inside}, attrs), x.dtype());
}

Tensor global_max_pool(const Tensor& x) { return max(x, spatial_axes("global_max_pool", x)); }

Tensor global_avg_pool(const Tensor& x) { return mean(x, spatial_axes("global_avg_pool", x)); }

}  // namespace weft
