#pragma once

#include <weft/backends/cuda/launch.h>

#include <vector>

// How kernels are told the shape of their work.
namespace weft::detail::cuda {

/// The fields of a `Space` of these sizes, none of which is 0.
std::vector<int64_t> space_fields(const std::vector<int64_t>& sizes);

inline std::vector<int64_t> space_fields(const Shape& shape) {
  return space_fields(std::vector(shape.begin(), shape.end()));
}

/// The base-2 logarithm, rounded up, of `threads` or of a block's if that is less.
int64_t team_bits_for(int64_t threads);

/// How many threads keep the GPU's memory busy.
int64_t threads_to_fill(const Gpu& gpu);

/// How many neighbours along the last axis a kernel can move at once in each of these dense views.
int64_t pack_width(const Target& target, std::span<const View> views);

inline int64_t pack_width(const Target& target, std::initializer_list<View> views) {
  return pack_width(target, std::span(views.begin(), views.size()));
}

/// For a kernel that gives a team to each row.
struct RowLayout {
  /// The rows lie along the last axis of `shape`, and are read `width` elements at a time.
  RowLayout(const Shape& shape, int64_t width, const Gpu& gpu);

  Grid grid;
  std::vector<int64_t> fields;  // of its `Row::Shape`
};

}  // namespace weft::detail::cuda
