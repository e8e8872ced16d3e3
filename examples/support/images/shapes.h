#pragma once

#include <weft/core/tensor.h>

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

namespace support {

/// A picture, and the class of each of its pixels.
struct Annotated {
  weft::Tensor image;  // f32[height, width, channels]
  weft::Tensor mask;   // i32[height, width]
};

inline constexpr auto kShapeNames = std::to_array<std::string_view>({"disc", "square", "cross"});

/// A square, noisy, grey picture with one shape for each of `kinds`, which index `kShapeNames`. Only its
/// outline tells a shape's kind. The mask is 0 on the background, and 1 plus the kind on a shape.
Annotated draw_shapes(const weft::Tensor& key, int64_t size, std::span<const int32_t> kinds);

}  // namespace support
