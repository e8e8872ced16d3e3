#include <weft/core/error.h>
#include <weft/core/ops/window_sizes.h>

#include <algorithm>
#include <limits>
#include <tuple>

namespace weft::detail {
namespace {

// The product of any two then fits in an i64.
constexpr int64_t kLargestValue = std::numeric_limits<int32_t>::max();

}  // namespace

struct WindowAccess {
  static auto fields(const PerAxis& values) { return std::tie(values.values_, values.is_shared_); }
  static auto ends(const Padding& padding) { return std::tie(padding.before_, padding.after_); }
};

Shape resolve_per_axis(std::string_view op, std::string_view what, const PerAxis& values, int axes,
                       int64_t least) {
  const auto [given, is_shared] = WindowAccess::fields(values);
  if (!is_shared && given.rank() != axes) {
    fail(op, ": ", what, " is ", given, ", but there ", axes == 1 ? "is " : "are ", axes,
         axes == 1 ? " spatial axis" : " spatial axes", "; give one number, or one for each");
  }
  Shape resolved;
  for (int axis = 0; axis < axes; ++axis) {
    const int64_t value = given[is_shared ? 0 : axis];
    if (value < least || value > kLargestValue) {
      fail(op, ": ", what, " is ", is_shared ? concat(value) : concat(given), "; it must be ",
           value < least ? least : kLargestValue, value < least ? " or more" : " or less");
    }
    resolved.push_back(value);
  }
  return resolved;
}

PaddingWidths resolve_padding(std::string_view op, const Padding& padding, const Shape& size,
                              const Shape& span, const Shape& stride) {
  const auto [before, after] = WindowAccess::ends(padding);
  PaddingWidths widths{resolve_per_axis(op, "padding", before, size.rank(), 0),
                       resolve_per_axis(op, "padding", after, size.rank(), 0)};
  if (padding != Padding::same()) return widths;
  for (int axis = 0; axis < size.rank(); ++axis) {
    const int64_t last_start = (size[axis] - 1) / stride[axis] * stride[axis];
    const int64_t total = std::max<int64_t>(last_start + span[axis] - size[axis], 0);
    widths.before[axis] = total / 2;
    widths.after[axis] = total - total / 2;
  }
  return widths;
}

Shape spatial_size(std::string_view op, const Shape& shape) {
  if (shape.rank() < 3 || shape.rank() > 5) {
    fail(op, ": the input has shape ", shape, ", but must be [batch, size..., channels] with 1 to 3 sizes");
  }
  if (shape.slice(1).elements() == 0) {
    fail(op, ": the input has shape ", shape, "; of [batch, size..., channels], only the batch may be empty");
  }
  return shape.slice(1, -1);
}

Shape count_windows(std::string_view op, const Shape& size, const Shape& span, const Shape& stride,
                    const PaddingWidths& padding) {
  Shape padded = size;
  for (int axis = 0; axis < size.rank(); ++axis) padded[axis] += padding.before[axis] + padding.after[axis];
  Shape counts;
  for (int axis = 0; axis < size.rank(); ++axis) {
    if (padded[axis] < span[axis]) {
      fail(op, ": the window spans ", span, ", but the input's size is ", size,
           padded == size ? "" : concat(", or ", padded, " with padding"),
           "; use a larger input, a smaller window or more padding");
    }
    counts.push_back((padded[axis] - span[axis]) / stride[axis] + 1);
  }
  return counts;
}

}  // namespace weft::detail
