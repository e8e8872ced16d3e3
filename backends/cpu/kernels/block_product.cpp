#include <weft/backends/cpu/isa.h>
#include <weft/backends/cpu/kernels/blocks.h>

#include <algorithm>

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
  explicit Prefetcher(const BlockProduct& p) : left_(p.upcoming) {
    if (left_.runs == 0) return;
    constexpr int64_t kMostLines = 8;
    const int64_t stretches =
        ceil_div(p.rows, kTileRows) * ceil_div(p.columns, kTileColumns) * (p.depth / kStretch);
    const int64_t lines = left_.runs * ceil_div(left_.run_bytes, kLineBytes);
    lines_per_stretch_ = std::min(lines / (stretches + 1) + 1, kMostLines);
  }

  HWY_INLINE void advance() {
    for (int64_t i = 0; i < lines_per_stretch_ && left_.runs > 0; ++i) {
      __builtin_prefetch(left_.data + offset_, 0, 2);
      offset_ += kLineBytes;
      if (offset_ >= left_.run_bytes) {
        offset_ = 0;
        left_.data += left_.stride_bytes;
        --left_.runs;
      }
    }
  }

 private:
  static constexpr int64_t kLineBytes = kLineFloats * sizeof(float);

  Upcoming left_;
  int64_t offset_ = 0;
  int64_t lines_per_stretch_ = 0;
};

/// The tile of the product whose corner is at `row` and `column`.
template <int kRows, int kVectors>
HWY_NOINLINE void multiply_tile(const BlockProduct& p, int64_t row, int64_t column, const float* b,
                                Prefetcher& prefetcher) {
  const int64_t c_stride = p.c_stride;
  float* c = p.c + row * c_stride + column;
  const float* a[kRows];
  Floats sums[kRows][kVectors];
#pragma GCC unroll 8
  for (int i = 0; i < kRows; ++i) {
    a[i] = static_cast<const float*>(p.a.data) + (row + i) * p.a.row_stride;
#pragma GCC unroll 4
    for (int j = 0; j < kVectors; ++j) sums[i][j] = hn::Zero(kFloats);
  }

  const int64_t a_step = p.a.column_stride;
  const int64_t b_step = p.b_stride;
  int64_t at = 0;
  const auto accumulate = [&](int64_t steps) WEFT_INLINE_LAMBDA {
    for (; steps > 0; --steps, at += a_step, b += b_step) {
      Floats b_row[kVectors];
#pragma GCC unroll 4
      for (int j = 0; j < kVectors; ++j) b_row[j] = load(b + j * kLanes);
#pragma GCC unroll 8
      for (int i = 0; i < kRows; ++i) {
        const Floats a_element = splat(a[i][at]);
#pragma GCC unroll 4
        for (int j = 0; j < kVectors; ++j) sums[i][j] = hn::MulAdd(a_element, b_row[j], sums[i][j]);
      }
    }
  };
  const int64_t stretches = p.prefetch ? p.depth / kStretch : 0;
  for (int64_t stretch = 0; stretch < stretches; ++stretch) {
    if (stretch < kRows) {
#pragma GCC unroll 4
      for (int j = 0; j < kVectors * kLanes; j += kLineFloats)
        __builtin_prefetch(c + stretch * c_stride + j, 1, 2);
    }
    prefetcher.advance();
    accumulate(kStretch);
  }
  accumulate(p.depth - stretches * kStretch);

  const int64_t addend_stride = p.addend_stride;
  const float* addend = p.addend == nullptr ? nullptr : p.addend + row * addend_stride + column;
  const auto write = [&](int j, auto lanes) WEFT_INLINE_LAMBDA {
    if (addend != nullptr) {
#pragma GCC unroll 8
      for (int i = 0; i < kRows; ++i) sums[i][j] += lanes.load(addend + i * addend_stride + j * kLanes);
    }
#pragma GCC unroll 8
    for (int i = 0; i < kRows; ++i) lanes.store(sums[i][j], c + i * c_stride + j * kLanes);
  };
  const int64_t last_lanes = p.columns - column - (kVectors - 1) * kLanes;
#pragma GCC unroll 4
  for (int j = 0; j < kVectors - 1; ++j) write(j, Whole{});
  if (last_lanes >= kLanes) {
    write(kVectors - 1, Whole{});
  } else {
    write(kVectors - 1, Partial{static_cast<size_t>(last_lanes)});
  }
}

}  // namespace

// A few rows of a stay in the first-level cache while all of b streams past them from the second.
void multiply_block(const BlockProduct& p) {
  const int64_t panel_stride = p.panel_stride == 0 ? kTileColumns : p.panel_stride;
  Prefetcher prefetcher(p);
  for (int64_t row = 0; row < p.rows;) {
    // Tiles of 4 and 3 or 4 rows have enough independent sums to hide latency; one of 1 or 2 has not.
    const int64_t left = p.rows - row;
    const int64_t rows = left > kTileRows && left <= kTileRows + 2 ? 4 : std::min<int64_t>(left, kTileRows);
    with_constant<kTileRows>(rows, [&]<int kRows>() {
      const float* b = p.b;
      for (int64_t column = 0; column < p.columns; column += kTileColumns, b += panel_stride) {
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
