#include <weft/backends/cpu/convolution/winograd_transforms.h>
#include <weft/backends/cpu/isa.h>

#include <algorithm>
#include <array>

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "weft/backends/cpu/convolution/winograd_transforms.cpp"
#include <hwy/foreach_target.h>
#include <weft/backends/cpu/kernels/transpose-inl.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace weft::detail::cpu::HWY_NAMESPACE {
namespace {

// The polynomials are evaluated at 0, a, -a, b, -b and infinity. Points that are nearly reciprocal round far
// less than the usual 1 and 2 (Barabasz et al., arXiv 1803.10986), and the powers of these are exact in f32.
constexpr float kA = 0.625F;
constexpr float kB = 1.5F;
constexpr float kA2 = kA * kA;
constexpr float kB2 = kB * kB;
// Lagrange's denominators, which the windows take.
constexpr float kOver0 = 1 / (kA2 * kB2);
constexpr float kOverA = 1 / (2 * kA2 * (kA2 - kB2));
constexpr float kOverB = 1 / (2 * kB2 * (kB2 - kA2));

template <size_t kCount>
using Line = std::array<Floats, kCount>;

HWY_INLINE Floats plus(Floats sum, float factor, Floats x) { return hn::MulAdd(splat(factor), x, sum); }
HWY_INLINE Floats minus(Floats sum, float factor, Floats x) { return hn::NegMulAdd(splat(factor), x, sum); }

// The transforms along one axis. In the paper's terms they multiply by Bᵀ, Aᵀ, A, G and Gᵀ.

HWY_INLINE Line<6> from_patch(const Line<6>& d) {
  const Floats even_a = minus(d[4], kB2, d[2]);
  const Floats odd_a = minus(d[3], kB2, d[1]);
  const Floats even_b = minus(d[4], kA2, d[2]);
  const Floats odd_b = minus(d[3], kA2, d[1]);
  return {plus(minus(d[4], kA2 + kB2, d[2]), kA2 * kB2, d[0]),
          plus(even_a, kA, odd_a),
          minus(even_a, kA, odd_a),
          plus(even_b, kB, odd_b),
          minus(even_b, kB, odd_b),
          plus(minus(d[5], kA2 + kB2, d[3]), kA2 * kB2, d[1])};
}

HWY_INLINE Line<4> to_tile(const Line<6>& m) {
  const Floats even_a = m[1] + m[2];
  const Floats odd_a = m[1] - m[2];
  const Floats even_b = m[3] + m[4];
  const Floats odd_b = m[3] - m[4];
  return {m[0] + even_a + even_b, plus(splat(kA) * odd_a, kB, odd_b), plus(splat(kA2) * even_a, kB2, even_b),
          plus(plus(m[5], kA2 * kA, odd_a), kB2 * kB, odd_b)};
}

HWY_INLINE Line<6> from_tile(const Line<4>& y) {
  const Floats even_a = plus(y[0], kA2, y[2]);
  const Floats odd_a = plus(y[1], kA2, y[3]);
  const Floats even_b = plus(y[0], kB2, y[2]);
  const Floats odd_b = plus(y[1], kB2, y[3]);
  return {y[0],
          plus(even_a, kA, odd_a),
          minus(even_a, kA, odd_a),
          plus(even_b, kB, odd_b),
          minus(even_b, kB, odd_b),
          y[3]};
}

HWY_INLINE Line<6> from_window(const Line<3>& g) {
  const Floats even_a = plus(splat(kOverA) * g[0], kOverA * kA2, g[2]);
  const Floats even_b = plus(splat(kOverB) * g[0], kOverB * kB2, g[2]);
  return {splat(kOver0) * g[0],
          plus(even_a, kOverA * kA, g[1]),
          minus(even_a, kOverA * kA, g[1]),
          plus(even_b, kOverB * kB, g[1]),
          minus(even_b, kOverB * kB, g[1]),
          g[2]};
}

HWY_INLINE Line<3> to_window(const Line<6>& u) {
  const Floats even_a = u[1] + u[2];
  const Floats even_b = u[3] + u[4];
  return {plus(plus(splat(kOver0) * u[0], kOverA, even_a), kOverB, even_b),
          plus(splat(kOverA * kA) * (u[1] - u[2]), kOverB * kB, u[3] - u[4]),
          plus(plus(u[5], kOverA * kA2, even_a), kOverB * kB2, even_b)};
}

/// Transforms a square along both axes. `read` and `write` take its elements' row-major indices, in order.
template <size_t kFrom, size_t kTo, Line<kTo> (*Transform)(const Line<kFrom>&), class Read, class Write>
HWY_INLINE void transform_square(const Read& read, const Write& write) {
  std::array<Line<kTo>, kFrom> half;
  Line<kFrom> line;
#pragma GCC unroll 6
  for (size_t i = 0; i < kFrom; ++i) {
#pragma GCC unroll 6
    for (size_t j = 0; j < kFrom; ++j) line[j] = read(i * kFrom + j);
    half[i] = Transform(line);
  }
#pragma GCC unroll 6
  for (size_t j = 0; j < kTo; ++j) {
#pragma GCC unroll 6
    for (size_t i = 0; i < kFrom; ++i) line[i] = half[i][j];
    const Line<kTo> result = Transform(line);
    // Written as a row, so each transform also transposes. Going there and back undoes that.
#pragma GCC unroll 6
    for (size_t i = 0; i < kTo; ++i) write(j * kTo + i, result[i]);
  }
}

/// Steps through one vector's place in each of the points' matrices.
class PointCursor {
 public:
  HWY_INLINE PointCursor(const PointMatrices& m, int64_t row, uint64_t column)
      : at_(m.data + row * m.row_stride + column / kTileColumns * m.panel_stride + column % kTileColumns),
        stride_(m.point_stride) {}

  HWY_INLINE float* next() {
    float* current = at_;
    at_ += stride_;
    asm("" : "+r"(at_));  // or the compiler works out all 36 addresses ahead, and spills them
    return current;
  }

 private:
  float* at_;
  int64_t stride_;
};

/// Calls `body(row, pixels)` for each tile, with the address of the block's first channel in each pixel of
/// its square. Those beyond the image are `outside`.
template <int kSide, class T, class Body>
HWY_INLINE void for_each_square(const TileGrid& grid, const TileBlock& block, T* images, T* outside,
                                const Body& body) {
  int64_t across = block.first_tile % grid.tiles_across;
  int64_t down = block.first_tile / grid.tiles_across % grid.tiles_down;
  int64_t image = block.first_tile / grid.tiles_across / grid.tiles_down;
  std::array<T*, kSide * kSide> pixels;
  for (int64_t row = 0; row < block.tiles; ++row) {
    const int64_t top = grid.top + down * kTileSide;
    const int64_t left = grid.left + across * kTileSide;
    const int64_t corner =
        ((image * grid.height + top) * grid.width + left) * grid.channels + block.first_channel;
    const auto address = [&](int i, int j) {
      return images + (corner + (i * grid.width + j) * grid.channels);
    };
    if (top >= 0 && top + kSide <= grid.height && left >= 0 && left + kSide <= grid.width) {
      for (int i = 0; i < kSide; ++i) {
#pragma GCC unroll 6
        for (int j = 0; j < kSide; ++j) pixels[i * kSide + j] = address(i, j);
      }
    } else {
      pixels.fill(outside);
      for (int64_t i = std::max<int64_t>(-top, 0); i < std::min<int64_t>(kSide, grid.height - top); ++i) {
        for (int64_t j = std::max<int64_t>(-left, 0); j < std::min<int64_t>(kSide, grid.width - left); ++j)
          pixels[i * kSide + j] = address(i, j);
      }
    }
    body(row, pixels);
    if (++across < grid.tiles_across) continue;
    across = 0;
    if (++down < grid.tiles_down) continue;
    down = 0;
    ++image;
  }
}

template <size_t kSide, Line<6> (*Transform)(const Line<kSide>&)>
HWY_INLINE void transform_squares(const TileGrid grid, const TileBlock block, const float* images,
                                  const PointMatrices to) {
  alignas(64) static constexpr std::array<float, kMostTransformedChannels> kZeros{};
  for_each_square<kSide>(
      grid, block, images, kZeros.data(), [&](int64_t row, const auto& pixels) WEFT_INLINE_LAMBDA {
        for_each_vector(block.channels, [&](int64_t channel, auto lanes) WEFT_INLINE_LAMBDA {
          PointCursor points(to, row, channel);
          transform_square<kSide, 6, Transform>(
              [&](size_t i) WEFT_INLINE_LAMBDA { return lanes.load(pixels[i] + channel); },
              [&](size_t /*i*/, Floats value) WEFT_INLINE_LAMBDA { store(value, points.next()); });
        });
      });
}

/// Each tap of `count` windows that begin `stride` apart. The other lanes repeat the last window.
HWY_INLINE Line<kTaps> load_windows(const float* from, int64_t stride, int64_t count) {
  constexpr int kRun = std::min<int>(kLanes, kTaps);
  Line<kTaps> taps;
#pragma GCC unroll 3
  for (int done = 0; done < kTaps; done += kRun) {
    const int first = std::min(done, kTaps - kRun);  // the last run overlaps the one before
    Floats square[kLanes];
#pragma GCC unroll 16
    for (int64_t i = 0; i < kLanes; ++i) {
      const float* run = from + std::min(i, count - 1) * stride + first;
      square[i] = kRun < kLanes ? Partial{kRun}.load(run) : load(run);
    }
    transpose(square);
#pragma GCC unroll 9
    for (int tap = done; tap < first + kRun; ++tap) taps[tap] = square[tap - first];
  }
  return taps;
}

HWY_INLINE void store_windows(const Line<kTaps>& taps, int64_t stride, int64_t count, float* to) {
  constexpr int kRun = std::min<int>(kLanes, kTaps - 1);
#pragma GCC unroll 2
  for (int first = 0; first < kTaps - 1; first += kRun) {
    Floats square[kLanes];
#pragma GCC unroll 16
    for (int i = 0; i < kLanes; ++i) square[i] = taps[first + i % kRun];
    transpose(square);
#pragma GCC unroll 16
    for (int64_t i = 0; i < kLanes; ++i) {
      if (i >= count) break;
      float* run = to + i * stride + first;
      kRun < kLanes ? Partial{kRun}.store(square[i], run) : store(square[i], run);
    }
  }
  std::array<float, kLanes> last;
  store(taps.back(), last.data());
#pragma GCC unroll 16
  for (int64_t i = 0; i < count; ++i) to[i * stride + kTaps - 1] = last[i];
}

}  // namespace

void transform_patches(const TileGrid& grid, const TileBlock& block, const float* images,
                       const PointMatrices& to) {
  transform_squares<kPatchSide, from_patch>(grid, block, images, to);
}

void transform_tiles(const TileGrid& grid, const TileBlock& block, const float* images,
                     const PointMatrices& to) {
  transform_squares<kTileSide, from_tile>(grid, block, images, to);
}

void restore_tiles(const TileGrid grid, const TileBlock block, const PointMatrices from, const float* bias,
                   float* images) {
  alignas(64) std::array<float, kMostTransformedChannels> discarded;
  for_each_square<kTileSide>(
      grid, block, images, discarded.data(), [&](int64_t row, const auto& pixels) WEFT_INLINE_LAMBDA {
        for_each_vector(block.channels, [&](int64_t channel, auto lanes) WEFT_INLINE_LAMBDA {
          const Floats offset = bias == nullptr ? splat(0) : lanes.load(bias + block.first_channel + channel);
          PointCursor points(from, row, channel);
          transform_square<6, 4, to_tile>(
              [&](size_t /*i*/) WEFT_INLINE_LAMBDA { return load(points.next()); },
              [&](size_t i, Floats value)
                  WEFT_INLINE_LAMBDA { lanes.store(value + offset, pixels[i] + channel); });
        });
      });
}

void transform_windows(const WindowBlock block, const float* windows, bool flip, const PointMatrices to) {
  // Reads follow the weight's memory, and writes fill whole cache lines.
  const int64_t band = block.column_stride < block.row_stride ? block.columns : std::max<int64_t>(kLanes, 16);
  for (int64_t first = 0; first < block.columns; first += band) {
    for (int64_t row = 0; row < block.rows; ++row) {
      const float* from = windows + row * block.row_stride + first * block.column_stride;
      for_each_vector(
          std::min(band, block.columns - first), [&](int64_t column, auto lanes) WEFT_INLINE_LAMBDA {
            Line<kTaps> taps =
                load_windows(from + column * block.column_stride, block.column_stride, lanes.count());
            if (flip)
              taps = {taps[8], taps[7], taps[6], taps[5], taps[4], taps[3], taps[2], taps[1], taps[0]};
            PointCursor points(to, row, first + column);
            transform_square<3, 6, from_window>([&](size_t i) WEFT_INLINE_LAMBDA { return taps[i]; },
                                                [&](size_t /*i*/, Floats value)
                                                    WEFT_INLINE_LAMBDA { store(value, points.next()); });
          });
    }
  }
}

void restore_windows(const WindowBlock block, const PointMatrices from, float* windows) {
  for (int64_t row = 0; row < block.rows; ++row) {
    for_each_vector(block.columns, [&](int64_t column, auto lanes) WEFT_INLINE_LAMBDA {
      PointCursor points(from, row, column);
      Line<kTaps> taps;
      transform_square<6, 3, to_window>([&](size_t /*i*/) WEFT_INLINE_LAMBDA { return load(points.next()); },
                                        [&](size_t i, Floats value) WEFT_INLINE_LAMBDA { taps[i] = value; });
      store_windows(taps, block.column_stride, lanes.count(),
                    windows + row * block.row_stride + column * block.column_stride);
    });
  }
}

}  // namespace weft::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::detail::cpu {

HWY_EXPORT(transform_patches);
HWY_EXPORT(transform_tiles);
HWY_EXPORT(restore_tiles);
HWY_EXPORT(transform_windows);
HWY_EXPORT(restore_windows);

void transform_patches(const TileGrid& grid, const TileBlock& block, const float* images,
                       const PointMatrices& to) {
  WEFT_DISPATCH(transform_patches)(grid, block, images, to);
}

void transform_tiles(const TileGrid& grid, const TileBlock& block, const float* images,
                     const PointMatrices& to) {
  WEFT_DISPATCH(transform_tiles)(grid, block, images, to);
}

void restore_tiles(const TileGrid& grid, const TileBlock& block, const PointMatrices& from, const float* bias,
                   float* images) {
  WEFT_DISPATCH(restore_tiles)(grid, block, from, bias, images);
}

void transform_windows(const WindowBlock& block, const float* windows, bool flip, const PointMatrices& to) {
  WEFT_DISPATCH(transform_windows)(block, windows, flip, to);
}

void restore_windows(const WindowBlock& block, const PointMatrices& from, float* windows) {
  WEFT_DISPATCH(restore_windows)(block, from, windows);
}

}  // namespace weft::detail::cpu
#endif
