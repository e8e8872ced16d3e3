#include "support/images/shapes.h"

#include <weft/core/ops.h>

#include <algorithm>
#include <cmath>

namespace support {
namespace {

using namespace weft;

/// Whether a shape that reaches from -1 to 1 covers a point.
bool covers(int32_t kind, double x, double y) {
  const bool in_square = std::max(std::abs(x), std::abs(y)) <= 1;
  if (kShapeNames.at(kind) == "disc") return std::hypot(x, y) <= 1;
  if (kShapeNames.at(kind) == "square") return in_square;
  return in_square && std::min(std::abs(x), std::abs(y)) <= 1.0 / 3;
}

}  // namespace

Annotated draw_shapes(const Tensor& key, int64_t size, std::span<const int32_t> kinds) {
  std::vector<float> levels(size * size, 0.2F);
  std::vector<int32_t> classes(size * size);
  uint32_t draws = 0;
  for (const int32_t kind : kinds) {
    const auto chance = random::uniform(random::fold_in(key, draws++), {4}).to_vector<double>();
    const double radius = std::lerp(5.0, 10.0, chance[0]);
    const double centre_x = std::lerp(radius, static_cast<double>(size) - radius, chance[1]);
    const double centre_y = std::lerp(radius, static_cast<double>(size) - radius, chance[2]);
    for (int64_t y = 0; y < size; ++y) {
      for (int64_t x = 0; x < size; ++x) {
        const double across = (static_cast<double>(x) - centre_x) / radius;
        const double down = (static_cast<double>(y) - centre_y) / radius;
        if (!covers(kind, across, down)) continue;
        levels[y * size + x] = static_cast<float>(std::lerp(0.5, 0.9, chance[3]));
        classes[y * size + x] = 1 + kind;
      }
    }
  }
  const Tensor noise = 0.05 * random::normal(random::fold_in(key, draws), {size, size, 1});
  return {.image = clip(tensor(levels, {size, size, 1}) + noise, 0, 1),
          .mask = tensor(classes, {size, size})};
}

}  // namespace support
