#pragma once

#include <weft/backends/cuda/launch.h>

#include <vector>

namespace weft::detail::cuda {

/// A fused loop's positions in as few axes as can be, in the order that threads take them.
struct LoopLayout {
  struct Axis {
    int64_t size;
    std::vector<int64_t> strides;  // by operand
  };

  /// `operands` have one shape. The axes along which `totals` repeats its elements are reduced.
  LoopLayout(std::span<const View> operands, const View* totals, const Target& target);

  /// Kept axes and then reduced ones. A loop has at least one of the first kind, and a reduction of each.
  std::vector<Axis> axes;
  size_t kept = 0;
  /// The last of the kept or of the reduced axes. A thread takes `width` neighbours along it at once.
  size_t packed = 0;
  int64_t width = 1;
  /// By operand: whether such neighbours are one aligned block of memory.
  std::vector<bool> is_vector;
  /// Whether offsets are too large for 32 bits.
  bool is_wide = false;

  /// Of axes `first` up to `last`, counting packs along the packed one.
  std::vector<int64_t> sizes(size_t first, size_t last) const;
};

}  // namespace weft::detail::cuda
