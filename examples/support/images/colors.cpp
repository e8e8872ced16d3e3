#include "support/images/colors.h"

#include <weft/core/ops.h>

#include <numbers>

namespace support {
namespace {

using namespace weft;

/// From classes [height, width] to [height, width, 3].
Tensor paint(const Tensor& mask) {
  const Tensor classes = expand_dims(cast(mask, DType::f32), -1);
  // Steps of the golden ratio around the colour wheel keep any number of hues apart.
  const Tensor turns = classes * std::numbers::phi + arange(3, DType::f32) / 3;
  const Tensor hues = 0.55 + 0.4 * cos(2 * std::numbers::pi * turns);
  return where(classes < 0, 0.5, where(classes < 2, classes, hues));
}

}  // namespace

bool has_color(const Tensor& images) { return any(images != images[{ellipsis, Slice{0, 1}}]).item<bool>(); }

Tensor side_by_side(const Tensor& image, const Tensor& mask, const Tensor& prediction) {
  const int64_t height = image.shape(0);
  const Tensor gap = full({height, 4, 3}, 0.75);
  return concatenate(
      {broadcast_to(image, {height, image.shape(1), 3}), gap, paint(mask), gap, paint(prediction)}, 1);
}

}  // namespace support
