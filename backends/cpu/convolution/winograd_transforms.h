#pragma once

#include <cstdint>

// F(4 x 4, 3 x 3) of Lavin and Gray, "Fast algorithms for convolutional neural networks" (2016). A patch of
// 6 x 6 pixels and a 3 x 3 window are each transformed to 36 values, whose products transform back to the
// 4 x 4 tile of results: a quarter of the multiplications. All of this is single-threaded.
namespace weft::detail::cpu {

inline constexpr int kTileSide = 4;
inline constexpr int kPatchSide = 6;
inline constexpr int kPoints = kPatchSide * kPatchSide;
inline constexpr int kTaps = 9;

/// The most channels that one transform of tiles takes.
inline constexpr int64_t kMostTransformedChannels = 256;

/// A matrix for each of the 36 points. Rows are padded to whole vectors.
struct PointMatrices {
  float* data = nullptr;
  int64_t point_stride = 0;
  int64_t row_stride = 0;
  /// The distance from one panel of `TileShape::columns` to the next.
  int64_t panel_stride = 0;
};

/// Dense, channels-last images under a grid of tiles. Tiles are numbered by image, then row, then column.
struct TileGrid {
  int64_t height = 0;
  int64_t width = 0;
  int64_t channels = 0;
  int64_t tiles_down = 0;
  int64_t tiles_across = 0;
  /// The pixel at which the first tile or patch starts. All beyond the image is zero.
  int64_t top = 0;
  int64_t left = 0;
};

/// Some channels of some tiles: the columns and the rows of their `PointMatrices`.
struct TileBlock {
  int64_t first_tile = 0;
  int64_t tiles = 0;
  int64_t first_channel = 0;
  int64_t channels = 0;
};

void transform_patches(const TileGrid& grid, const TileBlock& block, const float* images,
                       const PointMatrices& to);

/// Transforms products back to tiles. `bias` has all the grid's channels, or is null.
void restore_tiles(const TileGrid& grid, const TileBlock& block, const PointMatrices& from, const float* bias,
                   float* images);
/// The adjoint of `restore_tiles`.
void transform_tiles(const TileGrid& grid, const TileBlock& block, const float* images,
                     const PointMatrices& to);

/// A matrix whose elements are dense 3 x 3 windows.
struct WindowBlock {
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t row_stride = 0;
  int64_t column_stride = 0;
};

/// `flip` first turns each window by half a circle.
void transform_windows(const WindowBlock& block, const float* windows, bool flip, const PointMatrices& to);
/// The adjoint of `transform_windows` without `flip`.
void restore_windows(const WindowBlock& block, const PointMatrices& from, float* windows);

}  // namespace weft::detail::cpu
