#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace weft {

/// The most axes that a tensor can have.
inline constexpr int kMaxRank = 8;

/// One integer per axis, stored inline. `shape[-1]` is the last.
class Shape {
 public:
  /// No axes: the shape of one number.
  Shape() = default;
  Shape(std::initializer_list<int64_t> sizes) : Shape(std::span(sizes.begin(), sizes.size())) {}
  Shape(const std::vector<int64_t>& sizes) : Shape(std::span(sizes)) {}
  explicit Shape(std::span<const int64_t> sizes) {
    for (const int64_t size : sizes) push_back(size);
  }

  /// The number of axes.
  int rank() const { return rank_; }
  /// The product of the sizes.
  int64_t elements() const {
    int64_t product = 1;
    for (const int64_t size : *this) product *= size;
    return product;
  }

  int64_t operator[](int axis) const { return sizes_[position(axis)]; }
  int64_t& operator[](int axis) { return sizes_[position(axis)]; }
  const int64_t* begin() const { return sizes_.data(); }
  const int64_t* end() const { return sizes_.data() + rank_; }

  /// Adds a last axis. Throws past `kMaxRank`.
  void push_back(int64_t size) {
    if (rank_ == kMaxRank) fail_rank();
    sizes_[rank_++] = size;
  }
  /// Axes `first` up to but not including `last`; negative ones count from the end.
  Shape slice(int first, int last = kMaxRank) const;
  /// This shape with `size` along `axis`.
  Shape with(int axis, int64_t size) const;
  /// This shape followed by `other`.
  Shape followed_by(const Shape& other) const;

  bool operator==(const Shape&) const = default;

 private:
  size_t position(int axis) const {
    if (axis < -rank_ || axis >= rank_) fail_axis(axis);
    return static_cast<size_t>(axis < 0 ? axis + rank_ : axis);
  }
  [[noreturn]] void fail_axis(int axis) const;
  [[noreturn]] static void fail_rank();

  std::array<int64_t, kMaxRank> sizes_{};  // zero past the rank, so that == can compare them all
  int rank_ = 0;
};

/// Such as "[2, 3]".
std::string to_string(const Shape& shape);
std::ostream& operator<<(std::ostream& stream, const Shape& shape);

class Axes;

namespace detail {
/// The axes of `shape` that are meant, in the order given and counted from 0.
/// Throws in the name of `op` if one is out of range or repeated.
std::vector<int> resolve_axes(std::string_view op, const Axes& axes, const Shape& shape);
}  // namespace detail

/// One axis, a list of them, or all. Negative axes count from the end, and `{}` is none, as in NumPy.
class Axes {
 public:
  Axes() = default;
  Axes(int axis) : list_{axis} {}
  template <std::floating_point T>
  Axes(T) = delete;  // an axis is an integer; to compare with a number, use maximum or minimum
  Axes(std::initializer_list<int> axes) {
    for (const int axis : axes) list_.push_back(axis);
  }
  Axes(const std::vector<int>& axes) {
    for (const int axis : axes) list_.push_back(axis);
  }
  /// Every axis, however many the tensor has.
  static Axes all() {
    Axes axes;
    axes.all_ = true;
    return axes;
  }

  bool operator==(const Axes&) const = default;

 private:
  friend std::vector<int> detail::resolve_axes(std::string_view op, const Axes& axes, const Shape& shape);

  Shape list_;
  bool all_ = false;
};

namespace detail {

/// `axis` counted from 0. Throws in the name of `op` if `shape` has no such axis.
int resolve_axis(std::string_view op, int axis, const Shape& shape);

/// NumPy broadcasting. Throws in the name of `op` if the shapes do not fit.
Shape broadcast_shapes(std::string_view op, const Shape& a, const Shape& b);

/// Whether `from` can be stretched to exactly `to`.
bool broadcasts_to(const Shape& from, const Shape& to);

/// Throws in the name of `op` on a negative size, or on more elements than bytes can be counted for.
void check_sizes(std::string_view op, const Shape& shape);

}  // namespace detail
}  // namespace weft
