#pragma once

#include <weft/core/ir/op.h>
#include <weft/core/scalar.h>

#include <vector>

namespace weft::detail {

/// Pooling's windows as strided views, so that its definitions fuse into a loop or two with no indexing.
///
/// Going forward, each window reads its elements. Going back, each element reads the windows that hold it.
/// For that the padded input is cut into cells one stride long: [batch, cells, stride, ..., channels]. Window
/// `w` starts at cell `w`, so cell `c` is covered by windows `c`, `c - 1` and so on, as far as they reach.
class PoolingWindows {
 public:
  explicit PoolingWindows(const PoolAttrs& attrs);

  /// Views of `x`, padded with `fill`, that between them hold each element of each window once.
  Tensors parts(const Tensor& x, Scalar fill) const;
  /// Combines what was computed from `parts` into one value per window, which broadcasts against them.
  Tensor fold(const Tensors& parts, Op pairwise, Op reduction) const;
  /// What `fold` gave, as [batch, windows..., channels].
  Tensor to_image(const Tensor& folded) const;

  /// `x` cut into cells.
  Tensor cells(const Tensor& x) const;
  /// For each cover, what `per_window` holds for the window that covers each cell, or 0 if there is none.
  Tensors covers(const Tensor& per_window) const;
  /// `share` with zeros in the part of each cell that the windows of that cover stop short of.
  Tensor within_reach(size_t cover, Tensor share) const;
  /// Adds up one share for each cover, and gives the total the input's shape.
  Tensor sum_over_covers(const Tensors& shares) const;

 private:
  int axes() const { return attrs_.size.rank(); }
  /// Whether `parts` is one view with axes for the window, instead of one for each position in it.
  bool is_reduced() const;

  PoolAttrs attrs_;
  Shape windows_;  // how many there are along each axis, as with the next two
  Shape cells_;
  Shape covers_;
};

}  // namespace weft::detail
