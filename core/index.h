#pragma once

#include <concepts>
#include <cstdint>
#include <optional>

namespace weft {

/// Python's `start:stop:step`. `Slice{}` is `:`, `Slice{2}` is `2:` and `Slice{.stop = -1}` is `:-1`.
struct Slice {
  std::optional<int64_t> start;
  std::optional<int64_t> stop;
  int64_t step = 1;
};

/// One entry of a subscript such as `x[{0, Slice{1, 3}, ellipsis, new_axis}]`.
class Index {
 public:
  enum class Kind : uint8_t { position, slice, ellipsis, new_axis };

  template <std::integral T>
  constexpr Index(T position) : kind_(Kind::position), slice_{.start = static_cast<int64_t>(position)} {}
  constexpr Index(const Slice& slice) : kind_(Kind::slice), slice_(slice) {}
  constexpr explicit Index(Kind kind) : kind_(kind) {}

  /// Which of `position()` and `slice()` has a meaning, if either.
  constexpr Kind kind() const { return kind_; }
  constexpr int64_t position() const { return slice_.start.value_or(0); }
  constexpr const Slice& slice() const { return slice_; }

 private:
  Kind kind_;
  Slice slice_;
};

/// Stands for every axis that the other entries leave unmentioned.
inline constexpr Index ellipsis{Index::Kind::ellipsis};
/// Inserts an axis of size 1.
inline constexpr Index new_axis{Index::Kind::new_axis};

}  // namespace weft
