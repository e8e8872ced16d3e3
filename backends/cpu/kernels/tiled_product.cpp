#include <weft/backends/cpu/kernels/matrix_product.h>
#include <weft/backends/cpu/kernels/scratch.h>

#include <unistd.h>

#include <algorithm>
#include <array>
#include <optional>

// Goto and van de Geijn, "Anatomy of high-performance matrix multiplication" (2008), with two changes.
// Each thread packs its own blocks of b, so threads never wait for one another; and rows of a are read
// where they lie, which costs nothing once they are prefetched.
namespace weft::detail::cpu {
namespace {

constexpr int64_t kFirstLevelFloats = 8 << 10;
/// Operands this small are taken to be in cache already.
constexpr int64_t kCachedFloats = 64 << 10;

/// The room for a block of b, which shares the second-level cache with the next block and with a and c.
int64_t block_floats() {
  static const int64_t bytes = std::clamp<int64_t>(sysconf(_SC_LEVEL2_CACHE_SIZE) / 2, 128 << 10, 512 << 10);
  return bytes / size_of(DType::f32);
}

/// The size, a multiple of `step`, that cuts `count` into the fewest even blocks of about `most`.
int64_t even_block(int64_t count, int64_t most, int64_t step) {
  return count <= most ? count : round_up(ceil_div(count, ceil_div(count, most)), step);
}

bool has_f32_rows(const MatrixView& matrix) {
  return matrix.dtype == DType::f32 && matrix.column_stride == 1;
}

/// Packing pays when b is read many times and its rows are unaligned, or so far apart that they would
/// crowd into a few cache sets.
bool reads_b_in_place(const MatrixProduct& p, int64_t columns, const TileShape& tile) {
  if (!has_f32_rows(p.b) || (columns & (tile.lanes - 1)) != 0) return false;
  if (p.m <= tile.rows) return true;
  const auto alignment = reinterpret_cast<uintptr_t>(p.b.data) / sizeof(float) | p.b.row_stride;
  return (alignment & (tile.lanes - 1)) == 0 && p.b.row_stride <= 2 * tile.columns;
}

/// Sets the operand `b` of `block` to `source`, packed into panels.
void pack_b(MatrixView source, const TileShape& tile, BlockProduct& block) {
  thread_local Scratch scratch;
  block.b_stride = std::min(tile.columns, round_up(block.columns, kLineFloats));
  block.panel_stride = block.depth * block.b_stride + kLineFloats;  // the spare line staggers cache sets
  float* packed = scratch.reserve(ceil_div(block.columns, tile.columns) * block.panel_stride);
  copy_block({.from = source,
              .rows = block.depth,
              .columns = block.columns,
              .to = packed,
              .to_stride = block.b_stride,
              .panel_stride = block.panel_stride});
  block.b = packed;
}

MatrixView pack_a(MatrixView source, int64_t rows, int64_t depth) {
  thread_local Scratch scratch;
  const int64_t stride = round_up(depth, kLineFloats) | kLineFloats;  // an odd number of lines, likewise
  float* packed = scratch.reserve(rows * stride);
  copy_block({.from = source, .rows = rows, .columns = depth, .to = packed, .to_stride = stride});
  return {.data = packed, .row_stride = stride};
}

/// What to fetch while the block of b at depth `at` and `column` is in use.
class Lookahead {
 public:
  Lookahead(const MatrixProduct& p, const Blocking& blocking, int64_t at, int64_t column)
      : p_(p), blocking_(blocking), at_(at) {
    const bool last_depth = at + blocking.depth >= p.k;
    const int64_t next_at = last_depth ? 0 : at + blocking.depth;
    const int64_t next_column = last_depth ? column + blocking.columns : column;
    if (next_column >= p.n) return;
    first_of_next_a_ = chunk_of_a(0, next_at);
    next_b_ = Upcoming::block(p.b.from(next_at, next_column), std::min(blocking.depth, p.k - next_at),
                              std::min(blocking.columns, p.n - next_column));
  }

  /// The chunk of a that follows the one at `row`, and a share of the next block of b.
  std::array<Upcoming, 2> during_chunk(int64_t row) {
    constexpr int64_t kFetchingChunks = 8;  // any sooner, and the next block would crowd out this one
    const int64_t chunks_left = ceil_div(p_.m - row, blocking_.rows);
    std::array<Upcoming, 2> upcoming;
    if (!blocking_.streams_b) {
      upcoming[0] = chunks_left > 1 ? chunk_of_a(row + blocking_.rows, at_) : first_of_next_a_;
    }
    if (chunks_left <= kFetchingChunks) upcoming[1] = next_b_.take(ceil_div(next_b_.runs, chunks_left));
    return upcoming;
  }

 private:
  Upcoming chunk_of_a(int64_t row, int64_t at) const {
    return Upcoming::block(p_.a.from(row, at), std::min(blocking_.rows, p_.m - row),
                           std::min(blocking_.depth, p_.k - at));
  }

  const MatrixProduct& p_;
  const Blocking& blocking_;
  int64_t at_;
  Upcoming first_of_next_a_;
  Upcoming next_b_;
};

/// Adds to c what the block of b at depth `at` and `column` contributes.
void multiply_by_block(const MatrixProduct& p, const Blocking& blocking, int64_t at, int64_t column) {
  const TileShape tile = tile_shape();
  const int64_t columns = std::min(blocking.columns, p.n - column);
  BlockProduct block{.columns = columns,
                     .depth = std::min(blocking.depth, p.k - at),
                     .c_stride = p.c_stride,
                     .prefetch = (p.m + p.n) * p.k + p.m * p.n > kCachedFloats};
  if (reads_b_in_place(p, block.columns, tile)) {
    block.b = static_cast<const float*>(p.b.from(at, column).data);
    block.b_stride = p.b.row_stride;
  } else {
    pack_b(p.b.from(at, column), tile, block);
  }
  const bool packs_a = p.a.dtype != DType::f32 || (p.a.column_stride != 1 && p.m * p.k > kFirstLevelFloats);

  std::optional<Lookahead> lookahead;
  if (block.prefetch) lookahead.emplace(p, blocking, at, column);
  for (int64_t row = 0; row < p.m; row += blocking.rows) {
    block.rows = std::min(blocking.rows, p.m - row);
    if (blocking.lower_only) block.columns = std::min(columns, row + block.rows - column);
    if (block.columns <= 0) continue;
    block.a = packs_a ? pack_a(p.a.from(row, at), block.rows, block.depth) : p.a.from(row, at);
    block.c = static_cast<float*>(p.c) + row * p.c_stride + column;
    if (at > 0 || blocking.accumulates) {
      block.addend = block.c;
      block.addend_stride = p.c_stride;
    } else if (p.bias != nullptr) {
      block.addend = static_cast<const float*>(p.bias) + column;
    }
    if (lookahead) block.upcoming = lookahead->during_chunk(row);
    multiply_block(block);
  }
}

}  // namespace

Blocking choose_blocking(const MatrixProduct& p) {
  constexpr int64_t kChunkRows = 48;  // whole tiles, and whole cache lines of a transposed a
  const TileShape tile = tile_shape();
  const bool a_is_transposed = p.a.column_stride != 1;
  if (p.n * p.k > kCachedFloats) {
    // With few rows of a, b is taken in small blocks, long in the direction in which it is contiguous.
    if (p.b.column_stride != 1) {
      if (p.m <= 128 && !a_is_transposed) {
        return {.rows = p.m,
                .depth = even_block(p.k, 768, kLineFloats),
                .columns = tile.columns,
                .streams_b = true};
      }
    } else if (p.m <= tile.rows) {
      return {.rows = p.m, .depth = 16, .columns = 4096, .streams_b = true};
    } else if (p.m <= 256) {
      const int64_t columns = round_up(block_floats() / 256, tile.columns);  // leaves room for the next block
      return {.rows = p.m,
              .depth = p.m <= 64 ? 64 : 128,
              .columns = even_block(p.n, columns, tile.columns),
              .streams_b = true};
    }
  }
  // A transposed chunk is one short run for each step of depth, and too many runs a power of two apart
  // would evict one another.
  const int64_t depth = even_block(p.k, a_is_transposed ? 256 : 384, kLineFloats);
  if (p.n <= tile.columns) return {.rows = kChunkRows, .depth = depth, .columns = p.n};
  const int64_t fitting = std::min<int64_t>(block_floats() / depth, 2048);
  const int64_t columns = std::max<int64_t>(fitting / tile.columns, 1) * tile.columns;
  return {.rows = kChunkRows, .depth = depth, .columns = even_block(p.n, columns, tile.columns)};
}

void multiply_by_tiles(const MatrixProduct& product, const Blocking& blocking) {
  for (int64_t column = 0; column < product.n; column += blocking.columns) {
    for (int64_t at = 0; at < product.k; at += blocking.depth) {
      multiply_by_block(product, blocking, at, column);
    }
  }
}

}  // namespace weft::detail::cpu
