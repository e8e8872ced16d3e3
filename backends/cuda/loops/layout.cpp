#include <weft/backends/cuda/loops/layout.h>

#include <algorithm>
#include <cstdlib>

namespace weft::detail::cuda {
namespace {

using Axis = LoopLayout::Axis;

/// Leaves room in an i32 for a position to step past the end.
constexpr int64_t kMostNarrowOffset = int64_t{1} << 30;

void append_merging(std::vector<Axis>& axes, Axis next) {
  const auto follows_on = [&](int64_t outer, int64_t inner) { return outer == inner * next.size; };
  if (!axes.empty() && std::ranges::equal(axes.back().strides, next.strides, follows_on)) {
    next.size *= axes.back().size;
    axes.pop_back();
  }
  axes.push_back(std::move(next));
}

int64_t contiguous_operands(const Axis& axis) { return std::ranges::count(axis.strides, 1); }

/// In a transposition, some operand is contiguous along an earlier axis. Going down that axis after a few
/// steps along the last gives each warp a tile, which is whole 32-byte sectors of memory on both sides.
void tile_transposition(std::vector<Axis>& axes) {
  constexpr int64_t kTileWidth = 16;
  if (axes.back().size % kTileWidth != 0) return;
  for (size_t operand = 0; operand < axes.back().strides.size(); ++operand) {
    const auto across = std::ranges::find(axes, 1, [&](const Axis& axis) { return axis.strides[operand]; });
    if (across == axes.end() || std::abs(axes.back().strides[operand]) <= 1) continue;
    const Axis tile{kTileWidth, axes.back().strides};
    axes.back().size /= kTileWidth;
    for (int64_t& stride : axes.back().strides) stride *= kTileWidth;
    std::rotate(across, across + 1, axes.end());
    axes.push_back(tile);
    return;
  }
}

}  // namespace

LoopLayout::LoopLayout(std::span<const View> operands, const View* totals, const Target& target) {
  const Shape& shape = totals != nullptr ? totals->shape : operands.front().shape;
  std::vector<Axis> reduced;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == 1) continue;
    Axis next{shape[axis], {}};
    for (const View& operand : operands) next.strides.push_back(operand.strides[axis]);
    append_merging(totals != nullptr && totals->strides[axis] == 0 ? reduced : axes, std::move(next));
  }
  const Axis single{1, std::vector<int64_t>(operands.size())};
  if (axes.empty()) axes.push_back(single);
  if (totals == nullptr) tile_transposition(axes);
  if (totals != nullptr && reduced.empty()) reduced.push_back(single);

  kept = axes.size();
  const bool packs_terms =
      !reduced.empty() && contiguous_operands(reduced.back()) >= contiguous_operands(axes.back());
  axes.insert(axes.end(), reduced.begin(), reduced.end());
  packed = (packs_terms ? axes.size() : kept) - 1;

  const bool has_half =
      std::ranges::any_of(operands, [](const View& view) { return size_of(view.dtype) == 2; });
  width = has_half && axes[packed].size % 8 == 0 ? 8 : (axes[packed].size % 4 == 0 ? 4 : 1);

  is_wide = shape.elements() > kMostNarrowOffset;
  for (size_t i = 0; i < operands.size(); ++i) {
    const int64_t element = size_of(operands[i].dtype);
    const int64_t alignment = std::min(width * element, kVectorBytes);
    bool is_aligned = target.alignment_of(operands[i]) >= alignment;
    int64_t reach = 0;
    for (size_t axis = 0; axis < axes.size(); ++axis) {
      const int64_t stride = axes[axis].strides[i];
      is_aligned = is_aligned && (axis == packed ? stride == 1 : stride * element % alignment == 0);
      reach += std::abs(stride) * (axes[axis].size - 1);
    }
    is_vector.push_back(is_aligned);
    is_wide = is_wide || reach > kMostNarrowOffset;
  }
}

std::vector<int64_t> LoopLayout::sizes(size_t first, size_t last) const {
  std::vector<int64_t> result;
  for (size_t axis = first; axis < last; ++axis)
    result.push_back(axes[axis].size / (axis == packed ? width : 1));
  return result;
}

}  // namespace weft::detail::cuda
