#pragma once

#include <weft/backends/cpu/loops/tile_kernel.h>
#include <weft/graph/compiler/program.h>

#include <memory>
#include <vector>

namespace weft::detail::cpu {

/// A fused loop, ready to run: its axes merged as far as they go, and its positions divided into tasks.
///
/// The division depends on the shape alone, so sums come out the same at any thread count.
class Loop {
 public:
  explicit Loop(const Step& step);

  /// `operands` holds the address of each view's first element, inputs first.
  void operator()(std::byte* const* operands) const;

 private:
  struct Range {
    int64_t begin;
    int64_t end;
  };

  /// The leading axes that a reduction keeps cut the positions into slabs, each with totals that no other
  /// touches. A long slab is cut again, into pieces.
  struct Cut {
    int64_t slabs = 1;
    int64_t slab = 0;   // positions in each
    int64_t width = 1;  // totals of each
    int64_t pieces = 1;
    int64_t piece = 0;
  };

  void merge_axes(const Step& step);
  const int64_t* strides(int axis) const { return strides_.data() + axis * operand_count_; }
  int64_t columns() const { return shape_[-1]; }

  /// Runs `positions`, counted in row-major order, skipping those outside `window` of the last axis.
  void run(std::byte* const* operands, Range positions, Range window) const;
  void run(std::byte* const* operands, Range positions) const { run(operands, positions, {0, columns()}); }

  bool keeps_columns() const;
  Cut cut_reduction() const;
  /// Adds to the totals.
  void reduce_whole_slabs(std::byte* const* operands) const;
  void reduce_in_pieces(std::byte* const* operands, Reduction kind) const;

  std::shared_ptr<const TileKernel> kernel_;
  std::optional<Reduction> reduction_;
  DType result_dtype_;
  int64_t operand_count_;
  Shape shape_;                   // at least two axes
  std::vector<int64_t> strides_;  // [axis, operand], as in Tile
  int64_t positions_ = 0;
  int64_t grain_ = 0;  // positions worth a task of their own
  Cut cut_;
  bool is_strided_ = false;
  bool is_one_tile_ = false;
  // Between equal layouts, so that it is needless when the addresses are equal too.
  bool is_plain_copy_ = false;
};

}  // namespace weft::detail::cpu
