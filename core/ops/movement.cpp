#include <weft/core/ops/common.h>

#include <algorithm>

namespace weft {

using namespace detail;

namespace {

TensorTypes infer_given_shape(std::string_view /*name*/, TypeSpan inputs, const Attrs& attrs) {
  return {{std::get<ShapeAttrs>(attrs).shape, inputs[0].dtype}};
}

TensorTypes infer_transpose(std::string_view /*name*/, TypeSpan inputs, const Attrs& attrs) {
  TensorType type{.dtype = inputs[0].dtype};
  for (const int64_t axis : std::get<AxesAttrs>(attrs).axes) {
    type.shape.push_back(inputs[0].shape[static_cast<int>(axis)]);
  }
  return {type};
}

Tensors transpose_vjp(const VjpArgs& a) {
  const Shape& order = std::get<AxesAttrs>(a.attrs).axes;
  Shape inverse = order;
  for (int axis = 0; axis < order.rank(); ++axis) inverse[static_cast<int>(order[axis])] = axis;
  return {emit(Op::transpose, {a.cotangent()}, AxesAttrs{inverse})};
}

Tensors pass_cotangent(const VjpArgs& a) { return {a.cotangent()}; }

constexpr std::array kOps{
    OpDef{.id = Op::identity,
          .name = "identity",
          .kind = OpKind::view,
          .keeps_layout = true,
          .infer = infer_like_first,
          .vjp = pass_cotangent},
    OpDef{.id = Op::stop_gradient,
          .name = "stop_gradient",
          .kind = OpKind::view,
          .blocks_gradient = true,
          .keeps_layout = true,
          .infer = infer_like_first},
    OpDef{.id = Op::reshape,
          .name = "reshape",
          .kind = OpKind::view,
          .keeps_layout = true,
          .infer = infer_given_shape,
          .vjp = [](const VjpArgs& a) -> Tensors { return {reshape(a.cotangent(), a.inputs[0].shape())}; }},
    OpDef{.id = Op::broadcast,
          .name = "broadcast",
          .kind = OpKind::view,
          .infer = infer_given_shape,
          .vjp = pass_cotangent},
    OpDef{.id = Op::transpose,
          .name = "transpose",
          .kind = OpKind::view,
          .infer = infer_transpose,
          .vjp = transpose_vjp},
    OpDef{.id = Op::iota,
          .name = "iota",
          .kind = OpKind::view,
          .blocks_gradient = true,
          .infer = [](std::string_view /*name*/, TypeSpan /*inputs*/, const Attrs& attrs) -> TensorTypes {
            const auto& [count, dtype] = std::get<IotaAttrs>(attrs);
            return {{{count}, dtype}};
          }},
};

/// `sizes` with its -1, if it has one, worked out so that it holds `elements`; nothing if that cannot be.
std::optional<Shape> complete_sizes(std::string_view op, Shape sizes, int64_t elements) {
  const auto* unknown = std::ranges::find(sizes, -1);
  if (unknown == sizes.end()) {
    check_sizes(op, sizes);
  } else {
    if (std::ranges::count(sizes, -1) > 1)
      fail(op, ": shape ", sizes, " has more than one -1; give the others");
    const int axis = static_cast<int>(unknown - sizes.begin());
    sizes[axis] = 1;
    check_sizes(op, sizes);
    if (sizes.elements() == 0) return std::nullopt;
    sizes[axis] = elements / sizes.elements();
  }
  return sizes.elements() == elements ? std::optional(sizes) : std::nullopt;
}

std::vector<int> axes_in_order(const Tensor& x) { return resolve_axes("transpose", Axes::all(), x.shape()); }

}  // namespace

std::span<const OpDef> detail::movement_ops() { return kOps; }

Tensor reshape(const Tensor& x, const Shape& shape) {
  const auto completed = complete_sizes("reshape", shape, x.size());
  if (!completed) {
    fail("reshape: cannot reshape ", x.shape(), " to ", shape, "; the new sizes must multiply to ", x.size());
  }
  return *completed == x.shape() ? x : emit(Op::reshape, {x}, ShapeAttrs{*completed});
}

Tensor flatten(const Tensor& x, int first, int last) {
  if (x.rank() == 0) return reshape(x, {1});
  const Shape& shape = x.shape();
  const int begin = resolve_axis("flatten", first, shape);
  const int end = resolve_axis("flatten", last, shape) + 1;
  if (begin >= end)
    fail("flatten: axis ", first, " comes after axis ", last, " of shape ", shape, "; swap them");
  return reshape(
      x,
      shape.slice(0, begin).followed_by({shape.slice(begin, end).elements()}).followed_by(shape.slice(end)));
}

Tensor unflatten(const Tensor& x, int axis, const Shape& sizes) {
  const Shape& shape = x.shape();
  const int position = resolve_axis("unflatten", axis, shape);
  const auto completed = complete_sizes("unflatten", sizes, shape[position]);
  if (!completed) {
    fail("unflatten: cannot split axis ", axis, " of shape ", shape, " into ", sizes,
         "; the new sizes must multiply to ", shape[position]);
  }
  return reshape(x, shape.slice(0, position).followed_by(*completed).followed_by(shape.slice(position + 1)));
}

Tensor expand_dims(const Tensor& x, int axis) {
  const int rank = x.rank() + 1;
  if (axis < -rank || axis >= rank) {
    fail("expand_dims: cannot insert axis ", axis, " into shape ", x.shape(), "; use ", -rank, " to ",
         rank - 1);
  }
  const int position = axis < 0 ? axis + rank : axis;
  return reshape(x, x.shape().slice(0, position).followed_by({1}).followed_by(x.shape().slice(position)));
}

Tensor squeeze(const Tensor& x, const Axes& axes) {
  const std::vector<int> removed = resolve_axes("squeeze", axes, x.shape());
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::count(removed, axis) == 0) {
      shape.push_back(x.shape(axis));
    } else if (x.shape(axis) != 1) {
      fail("squeeze: axis ", axis, " of shape ", x.shape(), " has size ", x.shape(axis),
           "; only size 1 can go");
    }
  }
  return reshape(x, shape);
}

Tensor broadcast_to(const Tensor& x, const Shape& shape) {
  check_sizes("broadcast_to", shape);
  if (!broadcasts_to(x.shape(), shape)) {
    fail("broadcast_to: cannot stretch ", x.shape(), " to ", shape,
         "; counted from the last axis, each size must be 1 or already equal");
  }
  return x.size() == shape.elements() ? reshape(x, shape) : emit(Op::broadcast, {x}, ShapeAttrs{shape});
}

Tensor transpose(const Tensor& x) {
  std::vector<int> order = axes_in_order(x);
  std::ranges::reverse(order);
  return transpose(x, order);
}

Tensor transpose(const Tensor& x, const Axes& order) {
  const std::vector<int> axes = resolve_axes("transpose", order, x.shape());
  if (std::ssize(axes) != x.rank()) {
    fail("transpose: got the order [", join(axes), "] for shape ", x.shape(), "; list all ", x.rank(),
         " axes, or use swapaxes");
  }
  if (std::ranges::is_sorted(axes)) return x;
  return emit(Op::transpose, {x}, AxesAttrs{std::vector<int64_t>(axes.begin(), axes.end())});
}

Tensor swapaxes(const Tensor& x, int a, int b) {
  std::vector<int> order = axes_in_order(x);
  std::swap(order[resolve_axis("swapaxes", a, x.shape())], order[resolve_axis("swapaxes", b, x.shape())]);
  return transpose(x, order);
}

Tensor moveaxis(const Tensor& x, int from, int to) {
  const int moved = resolve_axis("moveaxis", from, x.shape());
  const int destination = resolve_axis("moveaxis", to, x.shape());
  std::vector<int> order = axes_in_order(x);
  std::erase(order, moved);
  order.insert(order.begin() + destination, moved);
  return transpose(x, order);
}

Tensor repeat(const Tensor& x, int64_t count, int axis) {
  if (count < 0) fail("repeat: the count is ", count, ", but must be 0 or more");
  const int position = resolve_axis("repeat", axis, x.shape());
  if (count == 1) return x;
  check_sizes("repeat", {x.shape(position), count});
  const int64_t leading = x.shape().slice(0, position + 1).elements();
  const int64_t trailing = x.shape().slice(position + 1).elements();
  const Tensor copies = broadcast_to(reshape(x, {leading, 1, trailing}), {leading, count, trailing});
  return reshape(copies, x.shape().with(position, x.shape(position) * count));
}

Tensor tile(const Tensor& x, const Shape& counts) {
  check_sizes("tile", counts);
  Tensor tiled = x;
  while (tiled.rank() < counts.rank()) tiled = expand_dims(tiled, 0);
  for (int axis = -counts.rank(); axis < 0; ++axis) {
    const Shape shape = tiled.shape();
    const Tensor blocks = reshape(tiled, {shape.slice(0, axis).elements(), shape.slice(axis).elements()});
    const Tensor copies = repeat(blocks, counts[axis], 0);
    tiled = reshape(copies, shape.with(axis, shape[axis] * counts[axis]));
  }
  return tiled;
}

std::vector<Tensor> meshgrid(const std::vector<Tensor>& vectors, GridIndexing indexing) {
  if (vectors.empty() || vectors.size() > kMaxRank) {
    fail("meshgrid: got ", vectors.size(), " tensors; pass 1 to ", kMaxRank,
         ", one for each axis of the grid");
  }
  Shape shape;
  for (const Tensor& vector : vectors) {
    if (vector.rank() != 1)
      fail("meshgrid: got shape ", vector.shape(), ", but each tensor must have one axis");
    shape.push_back(vector.size());
  }
  check_sizes("meshgrid", shape);

  const bool swaps = indexing == GridIndexing::xy && shape.rank() > 1;
  std::vector<Tensor> grids;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    Tensor column = vectors[axis];
    while (column.rank() < shape.rank() - axis) column = expand_dims(column, -1);
    const Tensor grid = broadcast_to(column, shape);
    grids.push_back(swaps ? swapaxes(grid, 0, 1) : grid);
  }
  return grids;
}

Tensor stop_gradient(const Tensor& x) { return emit(Op::stop_gradient, {x}); }

}  // namespace weft
