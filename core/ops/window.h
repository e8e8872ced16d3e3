#pragma once

#include <weft/core/shape.h>

// How convolutions and pooling describe the windows that they slide over [batch, size..., channels].
namespace weft {

namespace detail {
struct WindowAccess;
}

/// One integer for all spatial axes, as `2`, or one for each, as `{2, 1}`.
class PerAxis {
 public:
  PerAxis(int64_t value) : values_{value}, is_shared_(true) {}
  PerAxis(std::initializer_list<int64_t> values) : values_(values) {}
  PerAxis(const Shape& values) : values_(values) {}

  bool operator==(const PerAxis&) const = default;

 private:
  friend struct detail::WindowAccess;

  Shape values_;
  bool is_shared_ = false;
};

/// What is added around the spatial axes. `1` and `{1, 2}` add that much at both ends, as in PyTorch.
class Padding {
 public:
  Padding(int64_t width) : Padding(width, width, false) {}
  Padding(std::initializer_list<int64_t> widths) : Padding(widths, widths, false) {}

  /// None.
  static Padding valid() { return 0; }
  /// Enough for ceil(size / stride) results. Where the total is odd, the end gets more.
  static Padding same() { return Padding(0, 0, true); }
  /// Each end's own amount: `uneven(2, 0)` makes a window of 3 causal.
  static Padding uneven(const PerAxis& before, const PerAxis& after) { return Padding(before, after, false); }

  bool operator==(const Padding&) const = default;

 private:
  friend struct detail::WindowAccess;

  Padding(const PerAxis& before, const PerAxis& after, bool is_same)
      : before_(before), after_(after), is_same_(is_same) {}

  PerAxis before_;
  PerAxis after_;
  bool is_same_;
};

}  // namespace weft
