#pragma once

#include <array>
#include <cstdint>

namespace weft::detail::cpu {

/// How a window slides along one spatial axis of x, giving one element of y at each place.
struct SlidingAxis {
  int64_t size = 1;    ///< Of x.
  int64_t places = 1;  ///< The size of y.
  int64_t window = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad = 0;  ///< Before x. That after it follows from `places`.

  /// Where in x one tap of the window lies. Outside [0, size) is padding.
  int64_t position(int64_t place, int64_t tap) const { return place * stride + tap * dilation - pad; }
};

/// A window sliding over dense, channels-last images. Axes from `rank` on have one element.
struct Sliding {
  static constexpr int kAxes = 3;

  int64_t batch = 0;
  int rank = 0;
  std::array<SlidingAxis, kAxes> axes;

  /// The pixels of one image of x, those of one image of y, and the elements of the window.
  int64_t pixels() const { return axes[0].size * axes[1].size * axes[2].size; }
  int64_t places() const { return axes[0].places * axes[1].places * axes[2].places; }
  int64_t taps() const { return axes[0].window * axes[1].window * axes[2].window; }
};

}  // namespace weft::detail::cpu
