#include <weft/backends/cpu/isa.h>
#include <weft/backends/cpu/kernels/blocks.h>

#include <algorithm>
#include <utility>

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "weft/backends/cpu/kernels/block_product.cpp"
#include <hwy/foreach_target.h>
#include <weft/backends/cpu/kernels/simd-inl.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace weft::detail::cpu::HWY_NAMESPACE {
namespace {

// Prefetches are issued a few at a time, after this many steps along the depth. A burst of them would
// fill the miss queue and stall the loads that feed the arithmetic.
constexpr int64_t kStretch = 256 / kLanes;

/// Spreads the prefetches of `BlockProduct::upcoming` evenly over the product.
class Prefetcher {
 public:
  explicit Prefetcher(const BlockProduct& p) : left_(p.upcoming[0]), then_(p.upcoming[1]) {
    if (left_.runs == 0) std::swap(left_, then_);
    if (left_.runs == 0) return;
    constexpr int64_t kMostLines = 8;
    const int64_t stretches =
        ceil_div(p.rows, kTileRows) * ceil_div(p.columns, kTileColumns) * (p.depth / kStretch);
    const int64_t lines = left_.runs * ceil_div(left_.run_bytes, kLineBytes) +
                          then_.runs * ceil_div(then_.run_bytes, kLineBytes);
    lines_per_stretch_ = std::min(lines / (stretches + 1) + 1, kMostLines);
  }

  HWY_INLINE void advance() {
    for (int64_t i = 0; i < lines_per_stretch_ && left_.runs > 0; ++i) {
      __builtin_prefetch(left_.data + offset_, 0, 2);
      offset_ += kLineBytes;
      if (offset_ >= left_.run_bytes) {
        offset_ = 0;
        left_.data += left_.stride_bytes;
        if (--left_.runs == 0) std::swap(left_, then_);
      }
    }
  }

 private:
  static constexpr int64_t kLineBytes = kLineFloats * sizeof(float);

  Upcoming left_;
  Upcoming then_;
  int64_t offset_ = 0;
  int64_t lines_per_stretch_ = 0;
};

/// The sums of one tile of a product, which stay in registers as long as all of this is inlined.
/// A `kDense` tile has contiguous rows of a and a packed panel of b: with constant strides, its unrolled
/// loop is little but loads and multiply-adds.
template <int kRows, int kVectors, bool kDense>
class Tile {
 public:
  HWY_INLINE Tile(const BlockProduct& p, int64_t row, const float* b)
      : b_(b), a_step_(kDense ? 1 : p.a.column_stride), b_step_(kDense ? kTileColumns : p.b_stride) {
#pragma GCC unroll 8
    for (int i = 0; i < kRows; ++i) {
      a_[i] = static_cast<const float*>(p.a.data) + (row + i) * p.a.row_stride;
#pragma GCC unroll 4
      for (int j = 0; j < kVectors; ++j) sums_[i][j] = hn::Zero(kFloats);
    }
  }

  /// Goes `steps` further along the depth.
  HWY_INLINE void accumulate(int64_t steps) {
    if constexpr (kDense) {
      for (; steps >= 4; steps -= 4) {
#pragma GCC unroll 4
        for (int i = 0; i < 4; ++i) step();
      }
    }
    for (; steps > 0; --steps) step();
  }

  /// Writes vector `j` of every row.
  template <class Lanes>
  HWY_INLINE void write(int j, Lanes lanes, const float* addend, int64_t addend_stride, float* c,
                        int64_t c_stride) {
    if (addend != nullptr) {
#pragma GCC unroll 8
      for (int i = 0; i < kRows; ++i) sums_[i][j] += lanes.load(addend + i * addend_stride + j * kLanes);
    }
#pragma GCC unroll 8
    for (int i = 0; i < kRows; ++i) lanes.store(sums_[i][j], c + i * c_stride + j * kLanes);
  }

 private:
  HWY_INLINE void step() {
    Floats b_row[kVectors];
#pragma GCC unroll 4
    for (int j = 0; j < kVectors; ++j) b_row[j] = load(b_ + j * kLanes);
#pragma GCC unroll 8
    for (int i = 0; i < kRows; ++i) {
      const Floats a_element = splat(a_[i][a_offset_]);
#pragma GCC unroll 4
      for (int j = 0; j < kVectors; ++j) sums_[i][j] = hn::MulAdd(a_element, b_row[j], sums_[i][j]);
    }
    a_offset_ += a_step_;
    b_ += b_step_;
  }

  Floats sums_[kRows][kVectors];
  const float* a_[kRows];
  const float* b_;
  int64_t a_offset_ = 0;
  int64_t a_step_;
  int64_t b_step_;
};

/// Computes the tile whose corner is at `row` and `column`, from the panel `b`.
template <int kRows, int kVectors, bool kDense = false>
HWY_NOINLINE void multiply_tile(const BlockProduct& p, int64_t row, int64_t column, const float* b,
                                Prefetcher& prefetcher) {
  const int64_t c_stride = p.c_stride;
  float* c = p.c + row * c_stride + column;
  Tile<kRows, kVectors, kDense> tile(p, row, b);
  const int64_t stretches = p.prefetch ? p.depth / kStretch : 0;
  for (int64_t left = stretches - 1; left >= 0; --left) {
    // Any earlier, and the stream of b would push c out of the first-level cache again.
    if (left < kRows) {
#pragma GCC unroll 4
      for (int j = 0; j < kVectors * kLanes; j += kLineFloats) __builtin_prefetch(c + left * c_stride + j, 1);
    }
    prefetcher.advance();
    tile.accumulate(kStretch);
  }
  tile.accumulate(p.depth - stretches * kStretch);

  const int64_t addend_stride = p.addend_stride;
  const float* addend = p.addend == nullptr ? nullptr : p.addend + row * addend_stride + column;
  const int64_t last_lanes = p.columns - column - (kVectors - 1) * kLanes;
#pragma GCC unroll 4
  for (int j = 0; j < kVectors - 1; ++j) tile.write(j, Whole{}, addend, addend_stride, c, c_stride);
  if (last_lanes >= kLanes) {
    tile.write(kVectors - 1, Whole{}, addend, addend_stride, c, c_stride);
  } else {
    tile.write(kVectors - 1, Partial{static_cast<size_t>(last_lanes)}, addend, addend_stride, c, c_stride);
  }
}

}  // namespace

// A few rows of a stay in the first-level cache while all of b streams past them from the second.
void multiply_block(const BlockProduct& p) {
  const int64_t panel_stride = p.panel_stride == 0 ? kTileColumns : p.panel_stride;
  const bool dense = p.a.column_stride == 1 && p.b_stride == kTileColumns;
  Prefetcher prefetcher(p);
  for (int64_t row = 0; row < p.rows;) {
    // A last tile of one or two rows would have too few independent sums to hide their latency.
    const int64_t left = p.rows - row;
    const int64_t rows = left > kTileRows && left <= kTileRows + 2 ? 4 : std::min<int64_t>(left, kTileRows);
    with_constant<kTileRows>(rows, [&]<int kRows>() {
      const float* b = p.b;
      int64_t column = 0;
      if constexpr (kRows == kTileRows) {
        for (; dense && column + kTileColumns <= p.columns; column += kTileColumns, b += panel_stride) {
          multiply_tile<kTileRows, kTileVectors, true>(p, row, column, b, prefetcher);
        }
      }
      for (; column < p.columns; column += kTileColumns, b += panel_stride) {
        with_constant<kTileVectors>(ceil_div(p.columns - column, kLanes), [&]<int kVectors>() {
          multiply_tile<kRows, kVectors>(p, row, column, b, prefetcher);
        });
      }
    });
    row += rows;
  }
}

TileShape tile_shape() { return {.rows = kTileRows, .columns = kTileColumns, .lanes = kLanes}; }

}  // namespace weft::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::detail::cpu {

HWY_EXPORT(multiply_block);
HWY_EXPORT(tile_shape);

void multiply_block(const BlockProduct& product) { WEFT_DISPATCH(multiply_block)(product); }
TileShape tile_shape() { return WEFT_DISPATCH(tile_shape)(); }

}  // namespace weft::detail::cpu
#endif
