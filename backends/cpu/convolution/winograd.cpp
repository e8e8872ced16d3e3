#include <weft/backends/cpu/convolution/methods.h>
#include <weft/backends/cpu/convolution/winograd_transforms.h>
#include <weft/backends/cpu/kernels/blocks.h>
#include <weft/backends/cpu/kernels/scratch.h>
#include <weft/backends/cpu/threads.h>

#include <algorithm>
#include <utility>

// Between its transforms, Winograd's algorithm is a matrix product for each point. A task transforms a block,
// multiplies it and transforms it back while it is in cache, so no transformed image is ever stored.
namespace weft::detail::cpu {
namespace {

using Pass = Convolution::Pass;

/// The size, a multiple of `step`, that cuts `count` into the fewest even blocks of about `most`.
int64_t even_block(int64_t count, int64_t most, int64_t step) {
  return round_up(ceil_div(count, ceil_div(count, most)), step);
}

/// An odd number of cache lines, so that the points do not crowd into a few cache sets.
int64_t staggered(int64_t floats) { return round_up(floats, kLineFloats) | kLineFloats; }

PointMatrices in_rows(int64_t rows, int64_t columns) {
  const int64_t stride = round_up(columns, kLineFloats);
  return {
      .point_stride = staggered(rows * stride), .row_stride = stride, .panel_stride = tile_shape().columns};
}

PointMatrices in_panels(int64_t rows, int64_t columns) {
  const int64_t panel = tile_shape().columns;
  return {.point_stride = staggered(rows * round_up(columns, panel)),
          .row_stride = panel,
          .panel_stride = rows * panel};
}

int64_t floats_of(const PointMatrices& matrices) { return kPoints * matrices.point_stride; }

/// Gives each of them memory of this thread's, until the next call.
void place_in_scratch(std::initializer_list<PointMatrices*> all) {
  thread_local Scratch scratch;
  int64_t floats = 0;
  for (const PointMatrices* matrices : all) floats += floats_of(*matrices);
  float* next = scratch.reserve(floats);
  for (PointMatrices* matrices : all) matrices->data = std::exchange(next, next + floats_of(*matrices));
}

/// c = a b at each point, or with `adds` c += a b.
struct PointProducts {
  int64_t rows;
  int64_t columns;
  int64_t depth;
  bool transposes_a = false;
  bool adds = false;
  std::array<Upcoming, 2> upcoming;
};

void multiply(PointProducts p, const PointMatrices& a, const PointMatrices& b, const PointMatrices& c) {
  BlockProduct product{.rows = p.rows,
                       .columns = round_up(p.columns, tile_shape().lanes),
                       .depth = p.depth,
                       .b_stride = b.row_stride,
                       .panel_stride = b.panel_stride,
                       .c_stride = c.row_stride,
                       .addend_stride = c.row_stride,
                       .prefetch = p.upcoming[0].runs > 0};
  for (int point = 0; point < kPoints; ++point) {
    const MatrixView left{.data = a.data + point * a.point_stride, .row_stride = a.row_stride};
    product.a = p.transposes_a ? left.transposed() : left;
    product.b = b.data + point * b.point_stride;
    product.c = c.data + point * c.point_stride;
    product.addend = p.adds ? product.c : nullptr;
    for (size_t i = 0; i < p.upcoming.size(); ++i)
      product.upcoming[i] = p.upcoming[i].take(ceil_div(p.upcoming[i].runs, kPoints - point));
    multiply_block(product);
  }
}

/// The images that a pass reads patches of, and those that it has tiles of, under one grid.
struct Grids {
  explicit Grids(const Convolution& conv) {
    const auto& [down, across, unused] = conv.sliding.axes;
    patches = {.height = down.size, .width = across.size, .channels = conv.in};
    tiles = {.height = down.places, .width = across.places, .channels = conv.out};
    // The data gradient is a convolution from y to x with the window flipped.
    const bool backwards = conv.pass == Pass::data_gradient;
    if (backwards) std::swap(patches, tiles);
    patches.top = backwards ? down.pad - 2 : -down.pad;
    patches.left = backwards ? across.pad - 2 : -across.pad;
    patches.tiles_down = tiles.tiles_down = ceil_div(tiles.height, kTileSide);
    patches.tiles_across = tiles.tiles_across = ceil_div(tiles.width, kTileSide);
    count = conv.sliding.batch * tiles.tiles_down * tiles.tiles_across;
  }

  /// What to fetch of both images while a block of tiles is multiplied. Transforms touch several rows at
  /// once, which hardware does not foresee. This sweeps through memory at their pace, a row of tiles and more
  /// ahead.
  std::array<Upcoming, 2> ahead(const void* patched, const void* tiled, int64_t first, int64_t block) const {
    const int64_t start = std::min(first + block + tiles.tiles_across * 3 / 2, count);
    const auto sweep = [&](const TileGrid& grid, const void* images) -> Upcoming {
      const auto offset_of = [&](int64_t tile) {
        return tile * grid.height * grid.width / (grid.tiles_down * grid.tiles_across) * grid.channels *
               size_of(DType::f32);
      };
      const int64_t run = (offset_of(std::min(start + block, count)) - offset_of(start)) / kPoints;
      return {static_cast<const std::byte*>(images) + offset_of(start), run > 0 ? kPoints : 0, run, run};
    };
    return {sweep(patches, patched), sweep(tiles, tiled)};
  }

  TileGrid patches;
  TileGrid tiles;
  int64_t count;
};

/// The forward pass or the data gradient: [tiles, depth] x [depth, columns] at each point.
///
/// Where many tiles use a small weight, the workspace holds it transformed. A large one would then be four
/// times as much to fetch from memory, so each task transforms the blocks that it needs.
class Convolver {
 public:
  explicit Convolver(const Convolution& conv)
      : grids_(conv),
        backwards_(conv.pass == Pass::data_gradient),
        depth_(grids_.patches.channels),
        columns_(grids_.tiles.channels),
        shares_weight_(grids_.count > 96 && depth_ * columns_ <= 256 * 256),
        block_tiles_(even_block(grids_.count, shares_weight_ ? 24 : 66, 2)),
        block_depth_(even_block(depth_, shares_weight_ ? 128 : 32, kLineFloats)),
        block_columns_(even_block(columns_, shares_weight_ ? 128 : 64, kLineFloats)),
        weight_block_(in_panels(block_depth_, block_columns_)) {}

  int64_t workspace_bytes() const {
    const int64_t blocks = ceil_div(depth_, block_depth_) * ceil_div(columns_, block_columns_);
    return shares_weight_ ? blocks * floats_of(weight_block_) * size_of(DType::f32) : 0;
  }

  void operator()(const ConvolutionOperands& x) const {
    const int64_t across = ceil_div(columns_, block_columns_);
    if (shares_weight_) {
      parallel_for(ceil_div(depth_, kLineFloats) * across, [&](int64_t task) {
        const int64_t row = task / across * kLineFloats;
        const int64_t column = task % across * block_columns_;
        PointMatrices to = shared_block(x, row, column);
        to.data += row % block_depth_ * to.row_stride;
        transform_weight(x, row, kLineFloats, column, to);
      });
    }
    const int64_t down = ceil_div(grids_.count, block_tiles_);
    parallel_for(down * across, [&](int64_t task) {
      convolve_block(x, task % down * block_tiles_, task / down * block_columns_);
    });
  }

 private:
  WindowBlock windows_at(int64_t row, int64_t rows, int64_t column) const {
    return {.rows = std::min(rows, depth_ - row),
            .columns = std::min(block_columns_, columns_ - column),
            .row_stride = kTaps * (backwards_ ? columns_ : 1),
            .column_stride = kTaps * (backwards_ ? 1 : depth_)};
  }

  void transform_weight(const ConvolutionOperands& x, int64_t row, int64_t rows, int64_t column,
                        const PointMatrices& to) const {
    const WindowBlock block = windows_at(row, rows, column);
    const float* first =
        static_cast<const float*>(x.second) + row * block.row_stride + column * block.column_stride;
    transform_windows(block, first, backwards_, to);
  }

  Upcoming weight_memory(const ConvolutionOperands& x, int64_t row, int64_t column) const {
    if (row >= depth_) return {};
    const WindowBlock block = windows_at(row, block_depth_, column);
    const MatrixView weight{.data = x.second, .row_stride = std::max(block.row_stride, block.column_stride)};
    return backwards_ ? Upcoming::block(weight.from(row, column * kTaps), block.rows, block.columns * kTaps)
                      : Upcoming::block(weight.from(column, row * kTaps), block.columns, block.rows * kTaps);
  }

  PointMatrices shared_block(const ConvolutionOperands& x, int64_t row, int64_t column) const {
    const int64_t index = column / block_columns_ * ceil_div(depth_, block_depth_) + row / block_depth_;
    PointMatrices block = weight_block_;
    block.data = reinterpret_cast<float*>(x.workspace) + index * floats_of(block);
    return block;
  }

  void convolve_block(const ConvolutionOperands& x, int64_t tile, int64_t column) const {
    const int64_t tiles = std::min(block_tiles_, grids_.count - tile);
    const int64_t columns = std::min(block_columns_, columns_ - column);
    PointMatrices patches = in_rows(block_tiles_, block_depth_);
    PointMatrices products = in_rows(block_tiles_, block_columns_);
    PointMatrices weight = shares_weight_ ? PointMatrices{} : weight_block_;
    place_in_scratch({&patches, &products, &weight});
    for (int64_t at = 0; at < depth_; at += block_depth_) {
      const int64_t depth = std::min(block_depth_, depth_ - at);
      transform_patches(grids_.patches, {tile, tiles, at, depth}, static_cast<const float*>(x.first),
                        patches);
      std::array<Upcoming, 2> upcoming;
      if (shares_weight_) {
        weight = shared_block(x, at, column);
        if (at == 0) upcoming = grids_.ahead(x.first, x.result, tile, tiles);
      } else {
        upcoming[0] = weight_memory(x, at + block_depth_, column);
        transform_weight(x, at, depth, column, weight);
      }
      multiply({.rows = tiles, .columns = columns, .depth = depth, .adds = at > 0, .upcoming = upcoming},
               patches, weight, products);
    }
    restore_tiles(grids_.tiles, {tile, tiles, column, columns}, products, static_cast<const float*>(x.bias),
                  static_cast<float*>(x.result));
  }

  Grids grids_;
  bool backwards_;
  int64_t depth_;
  int64_t columns_;
  bool shares_weight_;
  int64_t block_tiles_;
  int64_t block_depth_;
  int64_t block_columns_;
  PointMatrices weight_block_;
};

/// [out, tiles] x [tiles, in] at each point. A task sums one block over one part of the tiles. If there are
/// several parts, the workspace holds a gradient for each, and they are added in order.
class WeightGradient {
 public:
  explicit WeightGradient(const Convolution& conv)
      : grids_(conv),
        out_(conv.out),
        in_(conv.in),
        block_out_(even_block(out_, 64, kLineFloats)),
        block_in_(even_block(in_, 64, kLineFloats)),
        blocks_(ceil_div(out_, block_out_) * ceil_div(in_, block_in_)),
        part_tiles_(even_block(grids_.count,
                               std::max(ceil_div(grids_.count, ceil_div(kTasks, blocks_)), kFewestTiles), 1)),
        parts_(ceil_div(grids_.count, part_tiles_)),
        chunk_tiles_(even_block(part_tiles_, 64, 1)) {}

  int64_t workspace_bytes() const { return parts_ > 1 ? parts_ * elements() * size_of(DType::f32) : 0; }

  void operator()(const ConvolutionOperands& x) const {
    auto* gradient = static_cast<float*>(x.result);
    float* sums = parts_ > 1 ? reinterpret_cast<float*>(x.workspace) : gradient;
    const int64_t across = ceil_div(in_, block_in_);
    parallel_for(parts_ * blocks_, [&](int64_t task) {
      const int64_t part = task / blocks_;
      sum_block(x, part, task % blocks_ / across * block_out_, task % across * block_in_,
                sums + part * elements());
    });
    if (parts_ == 1) return;
    parallel_for_ranges(elements(), 2048, [&](int64_t first, int64_t last) {
      sum_rows(sums + first, parts_, elements(), last - first, gradient + first);
    });
  }

 private:
  static constexpr int64_t kTasks = 64;
  static constexpr int64_t kFewestTiles = 256;  // to repay transforming a block back

  int64_t elements() const { return out_ * in_ * kTaps; }

  void sum_block(const ConvolutionOperands& x, int64_t part, int64_t row, int64_t column,
                 float* gradient) const {
    const int64_t rows = std::min(block_out_, out_ - row);
    const int64_t columns = std::min(block_in_, in_ - column);
    PointMatrices cotangents = in_rows(chunk_tiles_, block_out_);
    PointMatrices patches = in_panels(chunk_tiles_, block_in_);
    PointMatrices sums = in_rows(block_out_, block_in_);
    place_in_scratch({&cotangents, &patches, &sums});
    const int64_t first = part * part_tiles_;
    const int64_t last = std::min(first + part_tiles_, grids_.count);
    for (int64_t tile = first; tile < last; tile += chunk_tiles_) {
      const int64_t tiles = std::min(chunk_tiles_, last - tile);
      transform_tiles(grids_.tiles, {tile, tiles, row, rows}, static_cast<const float*>(x.first), cotangents);
      transform_patches(grids_.patches, {tile, tiles, column, columns}, static_cast<const float*>(x.second),
                        patches);
      std::array<Upcoming, 2> upcoming;
      // With more blocks, most of each pixel would be fetched for nothing.
      if (blocks_ <= 2) upcoming = grids_.ahead(x.second, x.first, tile, tiles);
      multiply({.rows = rows,
                .columns = columns,
                .depth = tiles,
                .transposes_a = true,
                .adds = tile > first,
                .upcoming = upcoming},
               cotangents, patches, sums);
    }
    restore_windows({.rows = rows, .columns = columns, .row_stride = in_ * kTaps, .column_stride = kTaps},
                    sums, gradient + (row * in_ + column) * kTaps);
  }

  Grids grids_;
  int64_t out_;
  int64_t in_;
  int64_t block_out_;
  int64_t block_in_;
  int64_t blocks_;
  int64_t part_tiles_;
  int64_t parts_;
  int64_t chunk_tiles_;
};

}  // namespace

bool fits_winograd(const Convolution& conv) {
  const auto fits = [](const SlidingAxis& axis) {
    return axis.window == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  const Sliding& sliding = conv.sliding;
  return conv.dtype == DType::f32 && conv.groups == 1 && sliding.rank == 2 && fits(sliding.axes[0]) &&
         fits(sliding.axes[1]);
}

ConvolutionKernel winograd_kernel(const Convolution& conv) {
  if (conv.pass == Pass::weight_gradient) {
    const WeightGradient gradient(conv);
    return {gradient.workspace_bytes(), gradient};
  }
  const Convolver convolver(conv);
  return {convolver.workspace_bytes(), convolver};
}

}  // namespace weft::detail::cpu
