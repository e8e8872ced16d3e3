#include <weft/backends/reference/kernels.h>

namespace weft::detail::reference {
namespace {

Positions window_positions(const Shape& whole, const WindowAttrs& window) {
  Shape strides = strides_of(whole);
  int64_t start = 0;
  for (int axis = 0; axis < whole.rank(); ++axis) {
    start += window.start[axis] * strides[axis];
    strides[axis] = times(strides[axis], window.step[axis]);  // a step that is never taken may be huge
  }
  return strided_positions(window.shape, strides, start);
}

/// The positions in `whole` of the part that begins at `first` along `axis`.
Positions part_positions(const Shape& whole, const Shape& part, int axis, int64_t first) {
  const Shape strides = strides_of(whole);
  return strided_positions(part, strides, first * strides[axis]);
}

void place(Array& whole, const Positions& positions, const Array& part) {
  int64_t next = 0;
  for (const int64_t position : positions) whole.copy_element(position, part, next++);
}

}  // namespace

Array iota(const TensorType& type) {
  Array out(type);
  for (int64_t i = 0; i < out.size(); ++i) out.set(i, i);
  return out;
}

Array transpose(const Array& x, const Shape& order, const TensorType& type) {
  const Shape dense = strides_of(x.shape());
  Shape strides;
  for (const int64_t axis : order) strides.push_back(dense[static_cast<int>(axis)]);
  return pick(x, strided_positions(type.shape, strides), type.shape);
}

Array slice(const Array& x, const WindowAttrs& window) {
  return pick(x, window_positions(x.shape(), window), window.shape);
}

Array update_slice(const Array& base, const Array& update, const WindowAttrs& window) {
  Array out = base;
  place(out, window_positions(base.shape(), window), update);
  return out;
}

std::vector<Array> split(const Array& x, const PartsAttrs& parts) {
  std::vector<Array> out;
  int64_t first = 0;
  for (const int64_t size : parts.sizes) {
    const Shape shape = x.shape().with(parts.axis, size);
    out.push_back(pick(x, part_positions(x.shape(), shape, parts.axis, first), shape));
    first += size;
  }
  return out;
}

Array concatenate(Operands parts, int axis, const TensorType& type) {
  Array out(type);
  int64_t first = 0;
  for (const Array* part : parts) {
    place(out, part_positions(type.shape, part->shape(), axis, first), *part);
    first += part->shape()[axis];
  }
  return out;
}

}  // namespace weft::detail::reference
