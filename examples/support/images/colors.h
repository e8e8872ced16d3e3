#pragma once

#include <weft/core/tensor.h>

namespace support {

/// Whether any pixel of `images` [..., 3] is not grey.
bool has_color(const weft::Tensor& images);

/// One RGB picture: `image` [height, width, 1 or 3], then each mask's classes in colour. Class 0 is black,
/// class 1 white, and ignored pixels are grey.
weft::Tensor side_by_side(const weft::Tensor& image, const weft::Tensor& mask,
                          const weft::Tensor& prediction);

}  // namespace support
