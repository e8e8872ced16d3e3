#include <weft/backends/cpu/kernels/blocks.h>
#include <weft/backends/cpu/loops/loop.h>
#include <weft/backends/cpu/loops/scalar_ops.h>
#include <weft/backends/cpu/threads.h>
#include <weft/core/elements.h>
#include <weft/core/host_memory.h>

#include <algorithm>
#include <array>

namespace weft::detail::cpu {
namespace {

// In multiply-adds of a matrix product.
constexpr int64_t kWorkPerInstruction = 2;
constexpr int64_t kWorkPerOperand = 6;
constexpr int64_t kMostTasks = 256;
// A transposed operand is read in squares of this side, so that each cache line is fetched once.
constexpr int64_t kTransposeSide = 64;
// A long reduction is cut into pieces with totals of their own. That divides it among threads, and keeps
// rounding errors from growing with its length.
constexpr int64_t kUsualPiece = 16'384;
constexpr int64_t kFewestTermsPerTotal = 32;
constexpr int64_t kMostTermsPerTotal = 128;
// Along a row, each lane of a vector keeps a total of its own.
constexpr int64_t kTotalsPerRow = 8;

using Addresses = std::array<std::byte*, kMaxKernelOperands>;

/// `count` rounded up to whole rows if they are shorter than it, and otherwise to whole cache lines.
int64_t tidy(int64_t count, int64_t columns) {
  const int64_t unit = columns <= count ? columns : 64;
  return round_up(count, unit);
}

void fill_identity(Reduction kind, DType dtype, std::byte* totals, int64_t count) {
  with_register_type(dtype, [&]<class T>() {
    std::fill_n(reinterpret_cast<T*>(totals), count, convert_element<T>(identity_of(kind)));
  });
}

/// totals[i] = the reduction of pieces[p, i] over p.
template <Reduction Kind, class T>
void combine_pieces(const T* pieces, int64_t piece_count, int64_t width, T* totals) {
  using Wide = std::conditional_t<std::is_floating_point_v<T>, double, T>;
  constexpr int64_t kChunk = 256;
  std::array<Wide, kChunk> running;
  for (int64_t start = 0; start < width; start += kChunk) {
    const int64_t count = std::min(kChunk, width - start);
    std::copy_n(pieces + start, count, running.begin());
    for (int64_t piece = 1; piece < piece_count; ++piece) {
      const T* next = pieces + piece * width + start;
      for (int64_t i = 0; i < count; ++i) running[i] = combine<Kind, Wide>(running[i], next[i]);
    }
    for (int64_t i = 0; i < count; ++i) totals[start + i] = static_cast<T>(running[i]);
  }
}

}  // namespace

Loop::Loop(const Step& step)
    : reduction_(step.kernel->reduction),
      result_dtype_(step.outputs.back().dtype),
      operand_count_(std::ssize(step.inputs) + std::ssize(step.outputs)) {
  merge_axes(step);

  SmallVector<Access, 32> accesses;
  const int64_t* along_rows = strides(shape_.rank() - 1);
  for (const auto* views : {&step.inputs, &step.outputs}) {
    for (const View& view : *views) {
      int64_t stride = *along_rows++;
      const int64_t unit = view.buffer == kCountingBuffer ? 1 : size_of(view.dtype);
      // With one column there is no stride to go by, and only inputs may be repeated.
      if (columns() == 1 && views == &step.outputs) stride = unit;
      accesses.push_back(stride == 0 ? Access::repeated
                                     : (stride == unit ? Access::contiguous : Access::strided));
    }
  }
  kernel_ = tile_kernel_for(step.kernel, span_of(accesses));
  is_strided_ = std::ranges::count(accesses, Access::strided) > 0;
  is_plain_copy_ = step.kernel->is_copy();
  for (int axis = 0; is_plain_copy_ && axis < shape_.rank(); ++axis)
    is_plain_copy_ = strides(axis)[0] == strides(axis)[1];

  const int64_t moving = operand_count_ - std::ranges::count(accesses, Access::repeated);
  const int64_t work = kWorkPerInstruction * std::ssize(step.kernel->code) + kWorkPerOperand * moving;
  const int64_t square = is_strided_ && shape_[-2] > 1 ? kTransposeSide * columns() : 0;
  positions_ = shape_.elements();
  grain_ = tidy(std::max({items_per_task(positions_, work), positions_ / kMostTasks, square}), columns());
  is_one_tile_ = shape_.rank() == 2 && !is_strided_ && positions_ <= grain_;
  if (reduction_) cut_ = cut_reduction();
}

void Loop::merge_axes(const Step& step) {
  const Shape& shape = step.outputs.front().shape;
  SmallVector<int64_t, 32> next;
  strides_.reserve(2 * operand_count_);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == 1) continue;
    next.clear();
    for (const auto* views : {&step.inputs, &step.outputs}) {
      for (const View& view : *views) {
        next.push_back(view.strides[axis] * (view.buffer == kCountingBuffer ? 1 : size_of(view.dtype)));
      }
    }
    const auto continues = [&](int64_t inner, int64_t outer) { return outer == inner * shape[axis]; };
    if (shape_.rank() > 0 && std::equal(next.begin(), next.end(), strides(shape_.rank() - 1), continues)) {
      shape_[-1] *= shape[axis];
      strides_.resize(strides_.size() - operand_count_);
    } else {
      shape_.push_back(shape[axis]);
    }
    strides_.insert(strides_.end(), next.begin(), next.end());
  }
  while (shape_.rank() < 2) {
    shape_ = Shape{1}.followed_by(shape_);
    strides_.insert(strides_.begin(), operand_count_, 0);
  }
}

void Loop::operator()(std::byte* const* operands) const {
  if (is_plain_copy_ && operands[0] == operands[1]) return;
  if (cut_.pieces > 1) return reduce_in_pieces(operands, *reduction_);
  if (reduction_)
    fill_identity(*reduction_, result_dtype_, operands[operand_count_ - 1], cut_.slabs * cut_.width);
  if (is_one_tile_) {
    Addresses tile;
    std::copy_n(operands, operand_count_, tile.begin());
    kernel_->run({tile.data(), strides(0), strides(1), shape_[0], shape_[1]});
  } else if (reduction_) {
    reduce_whole_slabs(operands);
  } else {
    parallel_for_ranges(positions_, grain_, [&](int64_t begin, int64_t end) { run(operands, {begin, end}); });
  }
}

void Loop::run(std::byte* const* operands, Range positions, Range window) const {
  const int last = shape_.rank() - 1;
  const int64_t width = columns();
  Addresses row;
  Addresses tile;
  while (positions.begin < positions.end) {
    std::copy_n(operands, operand_count_, row.begin());
    const int64_t first_column = positions.begin % width;
    const int64_t first_row = positions.begin / width;
    int64_t rest = first_row;
    for (int axis = last - 1; rest > 0; rest /= shape_[axis--]) {
      const int64_t index = rest % shape_[axis];
      for (int64_t i = 0; i < operand_count_; ++i) row[i] += index * strides(axis)[i];
    }

    // Either whole rows, up to the end of the last two axes, or a part of one row.
    const int64_t left = positions.end - positions.begin;
    const int64_t length = std::min(left, width - first_column);
    const int64_t rows = length < width ? 1 : std::min(left / width, shape_[-2] - first_row % shape_[-2]);
    const int64_t end_column = std::min(first_column + length, window.end);
    const int64_t strip = is_strided_ && rows > 1 ? kTransposeSide : width;
    for (int64_t column = std::max(first_column, window.begin); column < end_column; column += strip) {
      for (int64_t i = 0; i < operand_count_; ++i) tile[i] = row[i] + column * strides(last)[i];
      kernel_->run(
          {tile.data(), strides(last - 1), strides(last), rows, std::min(strip, end_column - column)});
    }
    positions.begin += rows * length;
  }
}

bool Loop::keeps_columns() const { return strides(shape_.rank() - 1)[operand_count_ - 1] != 0; }

Loop::Cut Loop::cut_reduction() const {
  Cut cut;
  bool is_leading = true;
  for (int axis = 0; axis < shape_.rank(); ++axis) {
    const bool is_kept = strides(axis)[operand_count_ - 1] != 0 || shape_[axis] == 1;
    is_leading = is_leading && is_kept;
    if (is_kept) (is_leading ? cut.slabs : cut.width) *= shape_[axis];
  }
  cut.slab = positions_ / cut.slabs;
  const int64_t longest_piece = kMostTermsPerTotal * cut.width * (keeps_columns() ? 1 : kTotalsPerRow);
  cut.piece = tidy(std::clamp(kUsualPiece, kFewestTermsPerTotal * cut.width, longest_piece), columns());
  cut.pieces = ceil_div(cut.slab, cut.piece);
  return cut;
}

void Loop::reduce_whole_slabs(std::byte* const* operands) const {
  const int64_t slab = cut_.slab;
  if (cut_.slabs == 1 && keeps_columns()) {
    const int64_t strip = tidy(std::max<int64_t>(grain_ / (slab / columns()), 1024), columns());
    parallel_for_ranges(columns(), strip,
                        [&](int64_t begin, int64_t end) { run(operands, {0, slab}, {begin, end}); });
  } else {
    parallel_for_ranges(cut_.slabs, ceil_div(grain_, slab),
                        [&](int64_t begin, int64_t end) { run(operands, {begin * slab, end * slab}); });
  }
}

void Loop::reduce_in_pieces(std::byte* const* operands, Reduction kind) const {
  const auto [slabs, slab, width, pieces, piece] = cut_;
  const int64_t result = operand_count_ - 1;
  const int64_t slab_bytes = width * size_of(result_dtype_);
  const HostBlock partial(slabs * pieces * slab_bytes);
  parallel_for_ranges(slabs * pieces, ceil_div(grain_, piece), [&](int64_t begin, int64_t end) {
    Addresses redirected;
    std::copy_n(operands, operand_count_, redirected.begin());
    for (int64_t task = begin; task < end; ++task) {
      const int64_t index = task / pieces;
      const int64_t start = task % pieces * piece;
      fill_identity(kind, result_dtype_, partial.data() + task * slab_bytes, width);
      redirected[result] = partial.data() + (task - index) * slab_bytes;  // `run` steps on by `index` slabs
      run(redirected.data(), {index * slab + start, index * slab + std::min(start + piece, slab)});
    }
  });
  with_register_type(result_dtype_, [&]<class T>() {
    with_reduction(kind, [&]<Reduction Kind>() {
      for (int64_t index = 0; index < slabs; ++index) {
        combine_pieces<Kind>(partial.data<T>() + index * pieces * width, pieces, width,
                             reinterpret_cast<T*>(operands[result]) + index * width);
      }
    });
  });
}

}  // namespace weft::detail::cpu
