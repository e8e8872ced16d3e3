#include <weft/core/ops/arithmetic.h>
#include <weft/core/ops/creation.h>
#include <weft/core/ops/indexing.h>
#include <weft/core/ops/math.h>
#include <weft/core/ops/movement.h>
#include <weft/nn/detail/checks.h>
#include <weft/nn/rotary.h>

#include <cmath>
#include <vector>

namespace weft::nn {
namespace {

constexpr std::string_view kName = "rotary";

void check_input(const Tensor& x) {
  detail::require_floating(kName, "input", x);
  if (x.rank() != 4) {
    fail(kName, ": got input of shape ", x.shape(), " but needs [batch, length, heads, head_width]");
  }
}

void check_positions(const Tensor& positions, const Tensor& x) {
  detail::require_defined(kName, "positions", positions);
  const Shape shared{x.shape(1)};
  const Shape per_example{x.shape(0), x.shape(1)};
  const Shape& shape = positions.shape();
  if (shape != shared && shape != per_example && shape != per_example.with(0, 1)) {
    fail(kName, ": got positions of shape ", shape, " but needs [length] or [batch, length], here ", shared,
         " or ", per_example);
  }
}

int64_t rotated_width(const RotaryOptions& options, int64_t head_width) {
  const int64_t width = options.width.value_or(head_width);
  if (width < 2 || width > head_width || width % 2 != 0) {
    fail(kName, ": cannot rotate ", width, " of a head's ", head_width,
         " features in pairs; choose an even head width, or an even RotaryOptions::width within it");
  }
  return width;
}

/// How far each pair turns from one position to the next, in radians: [width / 2].
Tensor frequencies(int64_t width, double base, DType dtype) {
  std::vector<double> radians;
  for (int64_t feature = 0; feature < width; feature += 2) {
    radians.push_back(std::pow(base, -static_cast<double>(feature) / static_cast<double>(width)));
  }
  return cast(tensor(radians), dtype);
}

/// Turns each pair of `x` [..., width] by its entry in `angles` [..., width / 2].
Tensor rotate_pairs(const Tensor& x, const Tensor& angles, RotaryPairing pairing) {
  const int64_t pairs = angles.shape(-1);
  const bool interleaved = pairing == RotaryPairing::interleaved;
  const Tensor first = slice(x, -1, interleaved ? Slice{.step = 2} : Slice{.stop = pairs});
  const Tensor second = slice(x, -1, interleaved ? Slice{.start = 1, .step = 2} : Slice{.start = pairs});

  const Tensor cosine = cos(angles);
  const Tensor sine = sin(angles);
  const std::vector<Tensor> turned{first * cosine - second * sine, first * sine + second * cosine};
  return interleaved ? flatten(stack(turned, -1), -2) : concatenate(turned, -1);
}

}  // namespace

Tensor rotary(const Tensor& x, const RotaryOptions& options) {
  check_input(x);
  const DeviceScope beside_input(x.device());
  return rotary(x, arange(x.shape(1)), options);
}

Tensor rotary(const Tensor& x, const Tensor& positions, const RotaryOptions& options) {
  check_input(x);
  check_positions(positions, x);
  detail::require_positive(kName, "base", options.base);
  const int64_t width = rotated_width(options, x.shape(-1));

  const DeviceScope beside_input(x.device());
  // bf16 cannot tell position 256 from 257.
  const DType wide = widen_half(x.dtype());
  const Tensor angles =  // [batch or none, length, 1, width / 2]
      cast(positions, wide)[{ellipsis, new_axis, new_axis}] * frequencies(width, options.base, wide);

  const Tensor rotated =
      cast(rotate_pairs(slice(x, -1, {.stop = width}), angles, options.pairing), x.dtype());
  return width == x.shape(-1) ? rotated : concatenate({rotated, slice(x, -1, {.start = width})}, -1);
}

}  // namespace weft::nn
