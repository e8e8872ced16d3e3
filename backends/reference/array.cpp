#include <weft/backends/reference/array.h>

#include <algorithm>

namespace weft::detail::reference {

Array::Array(const TensorType& type, const void* elements) : Array(type) {
  std::copy_n(static_cast<const std::byte*>(elements), bytes_.size(), bytes_.begin());
}

void Array::copy_element(int64_t position, const Array& source, int64_t source_position) {
  std::copy_n(source.address(source_position), size_of(dtype()), address(position));
}

void Array::copy_to(void* destination) const {
  std::ranges::copy(bytes_, static_cast<std::byte*>(destination));
}

Shape strides_of(const Shape& shape) {
  Shape strides = shape;
  int64_t stride = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    stride *= shape[axis];
  }
  return strides;
}

Positions strided_positions(const Shape& shape, const Shape& strides, int64_t start) {
  if (shape.elements() == 0) return {};
  Positions positions{start};
  for (int axis = 0; axis < shape.rank(); ++axis) {
    Positions refined;
    refined.reserve(positions.size() * static_cast<size_t>(shape[axis]));
    for (const int64_t first : positions) {
      for (int64_t i = 0; i < shape[axis]; ++i) refined.push_back(first + i * strides[axis]);
    }
    positions = std::move(refined);
  }
  return positions;
}

Positions broadcast_positions(const Shape& from, const Shape& to) {
  const Shape dense = strides_of(from);
  Shape strides;
  for (int axis = -to.rank(); axis < 0; ++axis) {
    const bool stretched = axis < -from.rank() || from[axis] == 1;
    strides.push_back(stretched ? 0 : dense[axis]);
  }
  return strided_positions(to, strides);
}

Array pick(const Array& x, std::span<const int64_t> positions, const Shape& shape) {
  Array out({shape, x.dtype()});
  int64_t next = 0;
  for (const int64_t position : positions) out.copy_element(next++, x, position);
  return out;
}

Array broadcast(const Array& x, const Shape& shape) {
  return x.shape() == shape ? x : pick(x, broadcast_positions(x.shape(), shape), shape);
}

}  // namespace weft::detail::reference
