#pragma once

#include <weft/backends/cpu/convolution/convolution.h>
#include <weft/backends/cpu/kernels/blocks.h>

#include <algorithm>
#include <array>
#include <vector>

namespace weft::detail::cpu {

/// Whether `Windows` can exchange the parts of x and y: there is one group, and every stride is 1.
bool can_mirror(const Convolution& conv);

/// One group's windows as a matrix that is never stored whole. It has a row for each pixel of y. Its columns
/// run over the taps, and within each over the group's channels of x. A convolution is its product with the
/// weight.
class Windows {
 public:
  /// With `mirror`, x and y exchange their parts and the window turns around. The forward pass then becomes
  /// a data gradient. That gives the matrix many columns where y has few channels.
  explicit Windows(const Convolution& conv, bool mirror = false);

  /// The convolution, after mirroring. Its dilations and padding may be negative.
  const Convolution& conv() const { return conv_; }
  int64_t columns() const { return conv_.sliding.taps() * channels_; }

  /// Where the weight has the factor of a column for one of the group's channels of y.
  int64_t weight_offset(int64_t group, int64_t column) const {
    return group * outs() * columns() + column % channels_ * in_stride_ + column / channels_;
  }
  int64_t weight_stride() const { return out_stride_; }
  int64_t outs() const { return conv_.out / conv_.groups; }

  struct Range {
    int64_t first;
    int64_t last;

    int64_t count() const { return last - first; }
  };

  /// Copies a block of the matrix to `to`, whose rows begin `stride` apart.
  template <class T>
  void unfold(const T* x, int64_t group, Range rows, Range columns, T* to, int64_t stride) const;

  /// The adjoint: adds whole rows into `x`, but only where the position along the first axis is in `band`.
  template <class T>
  void fold(const T* from, int64_t group, Range rows, Range band, T* x) const;

  /// The rows whose windows may touch `band` of one image.
  Range rows_touching(int64_t image, Range band) const;

 private:
  using Coordinates = std::array<int64_t, Sliding::kAxes>;

  /// Rows that differ only in their place along the last axis, and what one tap reads in them.
  struct Run {
    int64_t tap;
    Range rows;       ///< Counted from the first of the block.
    Range inside;     ///< Those in which the tap is not on padding.
    int64_t element;  ///< Of x, in the first row of `inside`.
  };

  template <class Body>
  void for_each_run(int64_t group, Range rows, Range taps, Range band, const Body& body) const;

  Convolution conv_;
  int64_t channels_ = 0;  // of x, in one group
  int64_t in_stride_ = 0;
  int64_t out_stride_ = 0;
  int64_t step_ = 0;                  // in x, from one row of a run to the next
  std::vector<Coordinates> offsets_;  // where in x each tap of the first window lies
};

}  // namespace weft::detail::cpu
