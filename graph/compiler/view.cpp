#include <weft/graph/compiler/view.h>

namespace weft::detail {

View View::dense(BufferId buffer, const TensorType& type) {
  View view{.buffer = buffer, .dtype = type.dtype, .shape = type.shape, .strides = type.shape};
  int64_t stride = 1;
  for (int axis = type.shape.rank() - 1; axis >= 0; --axis) {
    view.strides[axis] = stride;
    stride *= type.shape[axis];
  }
  return view;
}

bool View::is_dense() const {
  if (buffer == kCountingBuffer) return false;
  int64_t stride = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    if (shape[axis] > 1 && strides[axis] != stride) return shape.elements() == 0;
    stride *= shape[axis];
  }
  return true;
}

View View::broadcast(const Shape& to) const {
  View view{buffer, dtype, offset, to, to};
  for (int axis = -to.rank(); axis < 0; ++axis) {
    view.strides[axis] = axis >= -shape.rank() && shape[axis] == to[axis] ? strides[axis] : 0;
  }
  return view;
}

View View::transposed(const Shape& axes) const {
  View view = *this;
  for (int axis = 0; axis < axes.rank(); ++axis) {
    view.shape[axis] = shape[static_cast<int>(axes[axis])];
    view.strides[axis] = strides[static_cast<int>(axes[axis])];
  }
  return view;
}

View View::window(const WindowAttrs& window) const {
  View view{buffer, dtype, offset, window.shape, strides};
  for (int axis = 0; axis < shape.rank(); ++axis) {
    view.offset += window.start[axis] * strides[axis];
    view.strides[axis] *= window.step[axis];
  }
  return view;
}

View View::part(int axis, int64_t start, int64_t size) const {
  return {buffer, dtype, offset + start * strides[axis], shape.with(axis, size), strides};
}

std::optional<View> View::reshaped(const Shape& to) const {
  View view = dense(buffer, {to, dtype});
  view.offset = offset;
  if (shape.elements() == 0) return view;

  // From the last axis, each new axis is cut from a run of old ones that step evenly through memory.
  int old_axis = shape.rank() - 1;
  int64_t run = 1;  // elements of the run not yet given to a new axis
  int64_t stride = 1;
  for (int axis = to.rank() - 1; axis >= 0; --axis) {
    while (run % to[axis] != 0) {
      const int64_t size = shape[old_axis];
      const int64_t old_stride = strides[old_axis--];
      if (size == 1) continue;
      if (run == 1) stride = old_stride;
      if (old_stride != stride * run) return std::nullopt;
      run *= size;
    }
    view.strides[axis] = stride;
    stride *= to[axis];
    run /= to[axis];
  }
  return view;
}

std::string to_string(const View& view) {
  std::string text = view.buffer == kCountingBuffer ? "count" : concat('b', view.buffer);
  if (view.offset != 0) text += concat('+', view.offset);
  text += concat(' ', view.type());
  return view.is_dense() ? text : concat(text, " by ", view.strides);
}

}  // namespace weft::detail
