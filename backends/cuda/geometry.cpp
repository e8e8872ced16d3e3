#include <weft/backends/cuda/geometry.h>

#include <algorithm>
#include <bit>

namespace weft::detail::cuda {
namespace {

int64_t log2_up(int64_t n) { return std::bit_width(static_cast<uint64_t>(std::max<int64_t>(n, 1) - 1)); }

/// The multiplier and, above it, the shift. Kernels divide by larger sizes in the plain way.
int64_t division_by(int64_t size) {
  const int64_t shift = log2_up(size);
  if (shift > 31) return 0;
  return (((((int64_t{1} << shift) - size) << 32) / size) + 1) | shift << 32;
}

}  // namespace

std::vector<int64_t> space_fields(const std::vector<int64_t>& sizes) {
  std::vector<int64_t> fields{1};
  for (const int64_t size : sizes) {
    fields[0] *= size;
    fields.insert(fields.end(), {size, division_by(size)});
  }
  return fields;
}

int64_t team_bits_for(int64_t threads) { return log2_up(std::min(threads, kBlockThreads)); }

int64_t threads_to_fill(const Gpu& gpu) { return int64_t{2048} * gpu.multiprocessors(); }

int64_t pack_width(const Target& target, std::span<const View> views) {
  int64_t width = kVectorBytes / size_of(views.front().dtype);
  const auto fits = [&](const View& view) {
    return view.shape[-1] % width == 0 &&
           target.alignment_of(view) >= std::min(width * size_of(view.dtype), kVectorBytes);
  };
  while (width > 1 && !std::ranges::all_of(views, fits)) width /= 2;
  return width;
}

RowLayout::RowLayout(const Shape& shape, int64_t width, const Gpu& gpu) {
  constexpr int64_t kPacksPerThread = 4;
  const int64_t rows = shape.slice(0, -1).elements();
  const int64_t packs = shape[-1] / width;
  const int64_t to_fill = threads_to_fill(gpu) / std::max<int64_t>(rows, 1);
  const int64_t bits = team_bits_for(std::max(packs / kPacksPerThread, std::min(packs, to_fill)));
  grid = Grid::covering(rows << bits);
  fields = {rows, shape[-1], bits};
}

}  // namespace weft::detail::cuda
