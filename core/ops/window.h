#pragma once

#include <weft/core/shape.h>

#include <string_view>

// How convolutions and pooling describe the windows that they slide over [batch, size..., channels].
namespace weft {

/// One integer for all spatial axes, as `2`, or one for each, as `{2, 1}`.
class PerAxis {
 public:
  PerAxis(int64_t value) : values_{value}, is_shared_(true) {}
  PerAxis(std::initializer_list<int64_t> values) : values_(values) {}
  PerAxis(const Shape& values) : values_(values) {}

  /// One for each of `axes`. Throws in the name of `op` if the count differs or one is below `least`.
  Shape resolve(std::string_view op, std::string_view what, int axes, int64_t least) const;

  bool operator==(const PerAxis&) const = default;

 private:
  Shape values_;
  bool is_shared_ = false;
};

/// What is added around the spatial axes. `1` and `{1, 2}` add that much at both ends, as in PyTorch.
class Padding {
 public:
  struct Widths {
    Shape before;
    Shape after;
  };

  Padding(int64_t width) : Padding(width, width, false) {}
  Padding(std::initializer_list<int64_t> widths) : Padding(widths, widths, false) {}

  /// None.
  static Padding valid() { return 0; }
  /// Enough for ceil(size / stride) results. Where the total is odd, the end gets more.
  static Padding same() { return Padding(0, 0, true); }
  static Padding uneven(const PerAxis& before, const PerAxis& after) { return Padding(before, after, false); }

  bool is_same() const { return is_same_; }
  /// For an input of `size`, and windows that each reach over `span` elements.
  Widths resolve(std::string_view op, const Shape& size, const Shape& span, const Shape& stride) const;

  bool operator==(const Padding&) const = default;

 private:
  Padding(const PerAxis& before, const PerAxis& after, bool is_same)
      : before_(before), after_(after), is_same_(is_same) {}

  PerAxis before_;
  PerAxis after_;
  bool is_same_;
};

namespace detail {

/// The middle axes of [batch, size..., channels]. Throws in the name of `op` unless there are 1 to 3, and
/// only the batch is empty.
Shape spatial_size(std::string_view op, const Shape& shape);

/// [batch, size..., channels].
inline Shape image_shape(int64_t batch, const Shape& size, int64_t channels) {
  return Shape{batch}.followed_by(size).followed_by({channels});
}

/// How many windows fit along each axis. Throws in the name of `op` if none does.
Shape count_windows(std::string_view op, const Shape& size, const Shape& span, const Shape& stride,
                    const Padding::Widths& padding);

}  // namespace detail
}  // namespace weft
