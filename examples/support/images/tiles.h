#pragma once

#include <weft/core/function_ref.h>
#include <weft/core/tensor.h>

#include <cstdint>

namespace support {

/// Runs `predict` on overlapping parts of `image` [height, width, ...] and joins the results, so that memory
/// does not grow with the image. It sees `margin` more pixels on each side of a tile, which are then cut off;
/// an image no larger than that is seen whole.
weft::Tensor predict_in_tiles(const weft::Tensor& image, int64_t tile, int64_t margin,
                              weft::detail::FunctionRef<weft::Tensor(const weft::Tensor&)> predict);

}  // namespace support
