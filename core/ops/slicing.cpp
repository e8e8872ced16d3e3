#include <weft/core/ops/common.h>

#include <algorithm>

// Reading and writing windows whose position is known when the op is applied.
namespace weft {

using namespace detail;

namespace {

constexpr std::array kOps{
    OpDef{.id = Op::slice,
          .name = "slice",
          .kind = OpKind::view,
          .infer = [](std::string_view /*name*/, TypeSpan inputs, const Attrs& attrs) -> TensorTypes {
            return {{std::get<WindowAttrs>(attrs).shape, inputs[0].dtype}};
          },
          .vjp = [](const VjpArgs& a) -> Tensors {
            return {emit(Op::update_slice, {zeros_like(a.inputs[0]), a.cotangent()}, a.attrs)};
          }},
    OpDef{.id = Op::update_slice,
          .name = "update_slice",
          .kind = OpKind::copy,
          .infer = infer_like_first,
          .vjp = [](const VjpArgs& a) -> Tensors {
            const auto outside = [&] {
              return emit(Op::update_slice, {a.cotangent(), zeros_like(a.inputs[1])}, a.attrs);
            };
            const auto inside = [&] { return emit(Op::slice, {a.cotangent()}, a.attrs); };
            return {if_wanted(a, 0, outside), if_wanted(a, 1, inside)};
          }},
};

WindowAttrs whole_window(const Shape& shape) {
  WindowAttrs window{.shape = shape};
  for (int axis = 0; axis < shape.rank(); ++axis) {
    window.start.push_back(0);
    window.step.push_back(1);
  }
  return window;
}

/// Narrows an axis that is still whole, by Python's rules.
void narrow(WindowAttrs& window, int axis, const Slice& range) {
  if (range.step == 0) fail("slice: the step is 0; use a positive or a negative one");
  const int64_t size = window.shape[axis];
  const bool forward = range.step > 0;
  const int64_t lowest = forward ? 0 : -1;
  const int64_t highest = forward ? size : size - 1;
  const auto resolve = [&](std::optional<int64_t> bound, int64_t otherwise) {
    return bound ? std::clamp(*bound < 0 ? *bound + size : *bound, lowest, highest) : otherwise;
  };
  const int64_t start = resolve(range.start, forward ? lowest : highest);
  const int64_t count = count_steps(start, resolve(range.stop, forward ? highest : lowest), range.step);
  window.start[axis] = count > 0 ? start : 0;
  window.step[axis] = count > 1 ? range.step : 1;
  window.shape[axis] = count;
}

Tensor read_window(const Tensor& x, const WindowAttrs& window) {
  return window == whole_window(x.shape()) ? x : emit(Op::slice, {x}, window);
}

int64_t offset_along(const Shape& shape, int axis, int64_t position) {
  const int64_t size = shape[axis];
  if (position < -size || position >= size) {
    throw IndexError(
        concat("indexing: index ", position, " is out of range for axis ", axis, " of shape ", shape,
               size == 0 ? ", which has no entries" : concat("; use ", -size, " to ", size - 1)));
  }
  return position < 0 ? position + size : position;
}

/// What a subscript selects.
struct Selection {
  WindowAttrs window;
  Shape shape;  // the window's, without the axes that positions pick from and with the new ones
};

Selection select(const Shape& shape, std::initializer_list<Index> indices) {
  const auto count = [&](Index::Kind kind) {
    return static_cast<int>(std::ranges::count(indices, kind, &Index::kind));
  };
  const int mentioned = count(Index::Kind::position) + count(Index::Kind::slice);
  if (mentioned > shape.rank()) {
    fail("indexing: got ", mentioned, " indices for shape ", shape, "; give at most ", shape.rank());
  }
  if (count(Index::Kind::ellipsis) > 1) fail("indexing: got more than one ellipsis; give at most one");

  Selection selection{.window = whole_window(shape)};
  int axis = 0;
  for (const Index& index : indices) {
    switch (index.kind()) {
      case Index::Kind::position:
        selection.window.start[axis] = offset_along(shape, axis, index.position());
        selection.window.shape[axis++] = 1;
        break;
      case Index::Kind::slice:
        narrow(selection.window, axis, index.slice());
        selection.shape.push_back(selection.window.shape[axis++]);
        break;
      case Index::Kind::ellipsis:
        for (int i = mentioned; i < shape.rank(); ++i) selection.shape.push_back(shape[axis++]);
        break;
      case Index::Kind::new_axis: selection.shape.push_back(1); break;
    }
  }
  selection.shape = selection.shape.followed_by(shape.slice(axis));
  return selection;
}

}  // namespace

std::span<const OpDef> detail::slicing_ops() { return kOps; }

Tensor Tensor::operator[](std::initializer_list<Index> indices) const {
  const Selection selection = select(shape(), indices);
  return reshape(read_window(*this, selection.window), selection.shape);
}

Tensor slice(const Tensor& x, int axis, const Slice& range) {
  WindowAttrs window = whole_window(x.shape());
  narrow(window, resolve_axis("slice", axis, x.shape()), range);
  return read_window(x, window);
}

Tensor update_slice(const Tensor& x, std::initializer_list<Index> indices, Operand update) {
  const Selection selection = select(x.shape(), indices);
  const Tensor values = to_update("update_slice", x, update, selection.shape);
  return emit(Op::update_slice, {x, reshape(values, selection.window.shape)}, selection.window);
}

Tensor flip(const Tensor& x, const Axes& axes) {
  WindowAttrs window = whole_window(x.shape());
  for (const int axis : resolve_axes("flip", axes, x.shape())) narrow(window, axis, {.step = -1});
  return read_window(x, window);
}

Tensor pad(const Tensor& x, const std::vector<std::pair<int64_t, int64_t>>& widths, Scalar value) {
  if (std::ssize(widths) != x.rank()) {
    fail("pad: got ", widths.size(), " pairs of widths for shape ", x.shape(), "; give one pair per axis");
  }
  WindowAttrs window = whole_window(x.shape());
  Shape padded = x.shape();
  for (int axis = 0; axis < x.rank(); ++axis) {
    const auto [before, after] = widths[axis];
    if (before < 0 || after < 0) {
      fail("pad: axis ", axis, " has widths ", before, " and ", after,
           "; they must be 0 or more (slice to crop)");
    }
    check_sizes("pad", {before});  // so that their sum cannot overflow
    check_sizes("pad", {after});
    window.start[axis] = before;
    padded[axis] += before + after;
  }
  return emit(Op::update_slice, {broadcast_to(scalar_tensor("pad", value, x.dtype(), x.device()), padded), x},
              window);
}

}  // namespace weft
