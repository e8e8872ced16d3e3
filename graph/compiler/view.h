#pragma once

#include <weft/core/ir/attrs.h>

#include <optional>
#include <string>

namespace weft::detail {

/// A position in `Program::buffers`.
using BufferId = int32_t;

/// The buffer that needs no memory: each of its elements is its own offset.
inline constexpr BufferId kCountingBuffer = -1;

/// Where a tensor's elements lie in a buffer. The offset and strides count elements; strides may be 0 or
/// negative.
struct View {
  BufferId buffer = 0;
  DType dtype = DType::f32;
  int64_t offset = 0;
  Shape shape;
  Shape strides;

  /// Row-major, from the start of `buffer`.
  static View dense(BufferId buffer, const TensorType& type);

  TensorType type() const { return {shape, dtype}; }
  /// Whether the elements follow one another in memory, in row-major order.
  bool is_dense() const;
  /// Whether `axis` steps by one element, or is too short for it to matter.
  bool is_contiguous(int axis) const { return shape[axis] <= 1 || strides[axis] == 1; }

  View broadcast(const Shape& to) const;
  View transposed(const Shape& axes) const;
  View window(const WindowAttrs& window) const;
  /// `size` entries of `axis`, from `start`.
  View part(int axis, int64_t start, int64_t size) const;
  /// Nothing if no strides can describe it, so that the elements have to be copied.
  std::optional<View> reshaped(const Shape& to) const;

  bool operator==(const View&) const = default;
};

std::string to_string(const View& view);

}  // namespace weft::detail
