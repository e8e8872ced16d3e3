#include "backends/cuda/double/tensor_cores.h"

#include <bit>
#include <cmath>
#include <cstdint>

namespace weft::test::gpu {
namespace {

double as_tf32(float x) { return std::bit_cast<float>(std::bit_cast<uint32_t>(x) & 0xFFFFE000); }

float towards_zero(double x) {
  const auto nearest = static_cast<float>(x);
  return std::abs(nearest) > std::abs(x) ? std::nextafter(nearest, 0.0F) : nearest;
}

}  // namespace

void multiply_on_tensor_cores(std::span<const Fragments, 32> lanes) {
  for (size_t row = 0; row < 16; ++row) {
    for (size_t column = 0; column < 8; ++column) {
      float& sum = lanes[row % 8 * 4 + column / 2].sums[row / 8 * 2 + column % 2];
      double exact = sum;
      for (size_t k = 0; k < 8; ++k) {
        exact += as_tf32(lanes[row % 8 * 4 + k % 4].a[k / 4 * 2 + row / 8]) *
                 as_tf32(lanes[column * 4 + k % 4].b[k / 4]);
      }
      sum = towards_zero(exact);
    }
  }
}

}  // namespace weft::test::gpu
