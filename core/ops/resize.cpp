#include <weft/core/ops/common.h>
#include <weft/core/ops/resize.h>
#include <weft/core/ops/window_sizes.h>

#include <vector>

namespace weft {

using namespace detail;

namespace {

Shape checked_size(std::string_view op, const Tensor& x, const PerAxis& size) {
  require_defined(op, "an input", x);
  const Shape wanted = resolve_per_axis(op, "size", size, spatial_size(op, x.shape()).rank(), 1);
  check_sizes(op, Shape{x.shape(0)}.followed_by(wanted).followed_by({x.shape(-1)}));
  return wanted;
}

/// Each element `factors[axis]` times over along each spatial axis, in one copy.
Tensor magnify(const Tensor& x, const Shape& factors) {
  Shape once;
  Shape repeated;
  Shape result = x.shape();
  for (int axis = 0; axis < factors.rank(); ++axis) {
    // The batch joins the first axis, which leaves room for one more under `vmap`.
    const int64_t size = x.shape(axis + 1) * (axis == 0 ? x.shape(0) : 1);
    once = once.followed_by({size, 1});
    repeated = repeated.followed_by({size, factors[axis]});
    result[axis + 1] *= factors[axis];
  }
  const Shape channels{x.shape(-1)};
  return reshape(broadcast_to(reshape(x, once.followed_by(channels)), repeated.followed_by(channels)),
                 result);
}

Tensor nearest_along(const Tensor& x, int axis, int64_t size) {
  const int64_t old_size = x.shape(axis);
  if (old_size % size == 0) return slice(x, axis, {.step = old_size / size});
  // In f32, as in PyTorch, where exact arithmetic would sometimes pick the neighbour.
  const float scale = static_cast<float>(old_size) / static_cast<float>(size);
  std::vector<int64_t> sources(size);
  for (int64_t i = 0; i < size; ++i)
    sources[i] = std::min(static_cast<int64_t>(static_cast<float>(i) * scale), old_size - 1);
  return take(x, tensor(sources), axis);
}

Tensor linear_along(const Tensor& x, int axis, int64_t size, bool align_corners) {
  const int64_t old_size = x.shape(axis);
  if (old_size == size) return x;
  const auto ratio = [](int64_t a, int64_t b) { return static_cast<double>(a) / static_cast<double>(b); };
  std::vector<int64_t> lower(size);
  std::vector<int64_t> upper(size);
  std::vector<double> fractions(size);
  for (int64_t i = 0; i < size; ++i) {
    const double source = align_corners ? ratio(i * (old_size - 1), std::max<int64_t>(size - 1, 1))
                                        : std::max(ratio((2 * i + 1) * old_size - size, 2 * size), 0.0);
    lower[i] = static_cast<int64_t>(source);
    upper[i] = std::min(lower[i] + 1, old_size - 1);
    fractions[i] = source - static_cast<double>(lower[i]);
  }
  Shape along_axis{size};
  while (along_axis.rank() < x.rank() - axis) along_axis.push_back(1);
  const Tensor fraction = cast(tensor(fractions, along_axis), x.dtype());
  const Tensor below = take(x, tensor(lower), axis);
  const Tensor above = take(x, tensor(upper), axis);
  return below * (1 - fraction) + above * fraction;
}

}  // namespace

Tensor resize_nearest(const Tensor& x, const PerAxis& size) {
  const Shape wanted = checked_size("resize_nearest", x, size);
  const DeviceScope scope(x.device());
  Tensor result = x;
  Shape factors;
  for (int axis = 0; axis < wanted.rank(); ++axis) {
    if (wanted[axis] % x.shape(axis + 1) != 0) result = nearest_along(result, axis + 1, wanted[axis]);
    factors.push_back(wanted[axis] / result.shape(axis + 1));
  }
  return factors.elements() == 1 ? result : magnify(result, factors);
}

Tensor resize_bilinear(const Tensor& x, const PerAxis& size, const ResizeOptions& options) {
  const Shape wanted = checked_size("resize_bilinear", x, size);
  const DeviceScope scope(x.device());
  Tensor result = to_wide_floating(x);
  // The first axis goes last: it copies whole rows, so it is the cheapest once the image has grown.
  for (int axis = wanted.rank() - 1; axis >= 0; --axis)
    result = linear_along(result, axis + 1, wanted[axis], options.align_corners);
  return cast(result, floating_dtype(x.dtype()));
}

}  // namespace weft
