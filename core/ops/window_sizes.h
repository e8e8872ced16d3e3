#pragma once

#include <weft/core/ops/window.h>

#include <cstdint>
#include <string_view>

// Turning what users say about windows into one checked number per spatial axis.
// Each throws in the name of `op`.
namespace weft::detail {

struct PaddingWidths {
  Shape before;
  Shape after;
};

/// One of `values` for each of `axes`. Throws if the count differs or one is below `least`.
Shape resolve_per_axis(std::string_view op, std::string_view what, const PerAxis& values, int axes,
                       int64_t least);

/// For an input of `size`, and windows that each reach over `span` elements.
PaddingWidths resolve_padding(std::string_view op, const Padding& padding, const Shape& size,
                              const Shape& span, const Shape& stride);

/// The middle axes of [batch, size..., channels].
/// Throws unless there are 1 to 3, and only the batch is empty.
Shape spatial_size(std::string_view op, const Shape& shape);

/// [batch, size..., channels].
inline Shape image_shape(int64_t batch, const Shape& size, int64_t channels) {
  return Shape{batch}.followed_by(size).followed_by({channels});
}

/// How many windows fit along each axis. Throws if none does.
Shape count_windows(std::string_view op, const Shape& size, const Shape& span, const Shape& stride,
                    const PaddingWidths& padding);

}  // namespace weft::detail
