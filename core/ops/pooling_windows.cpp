#include <weft/core/ops/common.h>
#include <weft/core/ops/pooling_windows.h>
#include <weft/core/ops/window.h>
#include <weft/core/ops/window_sizes.h>

namespace weft::detail {
namespace {

// Up to here, a loop that loads every position of a window beats a reduction over such short axes.
constexpr int64_t kMostUnrolledPositions = 16;

template <class F>
Shape for_each_axis(int axes, const F& value_along) {
  Shape values;
  for (int axis = 0; axis < axes; ++axis) values.push_back(value_along(axis));
  return values;
}

/// The index of the element of `shape` at a row-major position.
Shape unravel(int64_t position, const Shape& shape) {
  Shape index = shape;
  for (int axis = shape.rank() - 1; axis >= 0; position /= shape[axis--])
    index[axis] = position % shape[axis];
  return index;
}

/// `x` with `before` elements of `fill` ahead of each spatial axis, then cut or filled to `size`.
Tensor reframe(Tensor x, const Shape& before, const Shape& size, Scalar fill) {
  std::vector<std::pair<int64_t, int64_t>> widths(x.rank());
  for (int axis = 0; axis < size.rank(); ++axis) {
    x = slice(x, axis + 1, {.stop = size[axis] - before[axis]});
    widths[axis + 1] = {before[axis], size[axis] - before[axis] - x.shape(axis + 1)};
  }
  return x.shape().slice(1, -1) == size ? x : pad(x, widths, fill);
}

/// [batch, outer[0], inner[0], outer[1], inner[1], ..., channels], with the batch and channels of `x`.
Shape interleaved(const Tensor& x, const Shape& outer, const Shape& inner) {
  Shape size;
  for (int axis = 0; axis < outer.rank(); ++axis) size = size.followed_by({outer[axis], inner[axis]});
  return image_shape(x.shape(0), size, x.shape(-1));
}

}  // namespace

PoolingWindows::PoolingWindows(const PoolAttrs& attrs)
    : attrs_(attrs),
      windows_(count_windows("pool", attrs.size, attrs.window, attrs.stride,
                             {attrs.pad_before, attrs.pad_after})) {
  for (int axis = 0; axis < axes(); ++axis) {
    cells_.push_back(count_steps(0, attrs.pad_before[axis] + attrs.size[axis], attrs.stride[axis]));
    covers_.push_back(count_steps(0, attrs.window[axis], attrs.stride[axis]));
  }
}

bool PoolingWindows::is_reduced() const {
  return attrs_.stride == attrs_.window && attrs_.window.elements() > kMostUnrolledPositions;
}

Tensors PoolingWindows::parts(const Tensor& x, Scalar fill) const {
  const auto last_start = [&](int axis) { return (windows_[axis] - 1) * attrs_.stride[axis]; };
  const Shape used = for_each_axis(axes(), [&](int axis) { return last_start(axis) + attrs_.window[axis]; });
  const Tensor padded = reframe(x, attrs_.pad_before, used, fill);
  if (is_reduced()) return {reshape(padded, interleaved(x, windows_, attrs_.window))};

  WindowAttrs view{.step = image_shape(1, attrs_.stride, 1),
                   .shape = image_shape(x.shape(0), windows_, x.shape(-1))};
  Tensors parts;
  for (int64_t position = 0; position < attrs_.window.elements(); ++position) {
    view.start = image_shape(0, unravel(position, attrs_.window), 0);
    parts.push_back(emit(Op::slice, {padded}, view));
  }
  return parts;
}

Tensor PoolingWindows::fold(const Tensors& parts, Op pairwise, Op reduction) const {
  Tensor folded = parts.front();
  if (is_reduced())
    return emit(reduction, {folded}, AxesAttrs{for_each_axis(axes(), [](int axis) { return 2 * axis + 2; })});
  for (const Tensor& part : span_of(parts).subspan(1)) folded = emit(pairwise, {folded, part});
  return folded;
}

Tensor PoolingWindows::to_image(const Tensor& folded) const {
  return reshape(folded, image_shape(folded.shape(0), windows_, folded.shape(-1)));
}

Tensor PoolingWindows::cells(const Tensor& x) const {
  const Shape size = for_each_axis(axes(), [&](int axis) { return cells_[axis] * attrs_.stride[axis]; });
  return reshape(reframe(x, attrs_.pad_before, size, 0), interleaved(x, cells_, attrs_.stride));
}

Tensors PoolingWindows::covers(const Tensor& per_window) const {
  const Shape before = for_each_axis(axes(), [&](int axis) { return covers_[axis] - 1; });
  const Shape size = for_each_axis(axes(), [&](int axis) { return before[axis] + cells_[axis]; });
  const Tensor padded = reframe(per_window, before, size, 0);
  const Shape once_per_cell = interleaved(per_window, cells_, for_each_axis(axes(), [](int) { return 1; }));
  Tensors covers;
  for (int64_t cover = 0; cover < covers_.elements(); ++cover) {
    const Shape lag = unravel(cover, covers_);
    Tensor shifted = padded;
    for (int axis = 0; axis < axes(); ++axis)
      shifted = slice(shifted, axis + 1, {before[axis] - lag[axis], size[axis] - lag[axis]});
    covers.push_back(
        broadcast_to(reshape(shifted, once_per_cell), interleaved(per_window, cells_, attrs_.stride)));
  }
  return covers;
}

Tensor PoolingWindows::within_reach(size_t cover, Tensor share) const {
  const Shape lag = unravel(static_cast<int64_t>(cover), covers_);
  for (int axis = 0; axis < axes(); ++axis) {
    const int64_t stride = attrs_.stride[axis];
    const int64_t reach = attrs_.window[axis] - lag[axis] * stride;
    if (reach >= stride) continue;
    const Shape along_axis = for_each_axis(share.rank(), [](int) { return 1; }).with(2 * axis + 2, stride);
    share = where(reshape(iota(stride, DType::i32, share.device()), along_axis) < reach, share, 0);
  }
  return share;
}

Tensor PoolingWindows::sum_over_covers(const Tensors& shares) const {
  Tensor total = shares.front();
  for (const Tensor& share : span_of(shares).subspan(1)) total += share;
  const Shape size = for_each_axis(axes(), [&](int axis) { return cells_[axis] * attrs_.stride[axis]; });
  total = reshape(total, image_shape(total.shape(0), size, total.shape(-1)));
  for (int axis = 0; axis < axes(); ++axis)
    total = slice(total, axis + 1, {attrs_.pad_before[axis], attrs_.pad_before[axis] + attrs_.size[axis]});
  return total;
}

}  // namespace weft::detail
