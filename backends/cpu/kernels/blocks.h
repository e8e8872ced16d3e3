#pragma once

#include <weft/core/dtype.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

// Single-threaded operations on blocks that fit in cache. Matrix products and attention are made of them.
namespace weft::detail::cpu {

constexpr int64_t ceil_div(int64_t count, int64_t step) { return (count + step - 1) / step; }
constexpr int64_t round_up(int64_t count, int64_t step) { return ceil_div(count, step) * step; }

/// Floats per cache line, which is also the widest vector.
inline constexpr int64_t kLineFloats = 16;

/// Multiply-adds that take a few microseconds. Handing another thread fewer costs more than it saves.
inline constexpr int64_t kTaskWork = int64_t{1} << 18;

/// A kernel of less work stays on its caller's thread. Its operands are in that core's cache, and between
/// cores that share none, moving them there and back takes longer than the work.
inline constexpr int64_t kLeastSharedWork = 6 * kTaskWork;

/// How many of `count` items make a task, if each takes as long as `work` multiply-adds.
constexpr int64_t items_per_task(int64_t count, int64_t work) {
  return count * work < kLeastSharedWork ? std::max<int64_t>(count, 1) : ceil_div(kTaskWork, work);
}

/// A matrix of any dtype, with strides in elements.
struct MatrixView {
  const void* data = nullptr;
  int64_t row_stride = 0;
  int64_t column_stride = 1;
  DType dtype = DType::f32;

  /// The part that begins at `row` and `column`.
  MatrixView from(int64_t row, int64_t column) const {
    const int64_t offset = (row * row_stride + column * column_stride) * size_of(dtype);
    return {static_cast<const std::byte*>(data) + offset, row_stride, column_stride, dtype};
  }
  MatrixView transposed() const { return {data, column_stride, row_stride, dtype}; }
};

/// The block of a product that is held in registers. Its width is also that of a panel.
struct TileShape {
  int64_t rows;
  int64_t columns;
  int64_t lanes;  ///< Floats per vector.
};
TileShape tile_shape();

/// to[rows, columns] = scale * from, widened to f32. `from` is f32, bf16, f16 or bool.
struct BlockCopy {
  MatrixView from;
  int64_t rows = 0;
  int64_t columns = 0;
  float* to = nullptr;
  int64_t to_stride = 0;
  /// If not 0, `to` is cut into panels of `TileShape::columns` that lie this far apart.
  int64_t panel_stride = 0;
  /// Whether each row is filled up to a whole number of vectors, with zeros or repeats of its elements.
  bool pad = true;
  float scale = 1;
};
void copy_block(const BlockCopy& copy);

/// to[width] = the sum, in order, of `count` rows that begin `stride` apart.
void sum_rows(const float* from, int64_t count, int64_t stride, int64_t width, float* to);

/// Rounds `count` floats to `dtype`, bf16 or f16, as `cast` does.
void narrow_floats(const float* from, int64_t count, DType dtype, uint16_t* to);

/// Memory that will be read next: `runs` stretches of `run_bytes`, which begin `stride_bytes` apart.
struct Upcoming {
  const std::byte* data = nullptr;
  int64_t runs = 0;
  int64_t run_bytes = 0;
  int64_t stride_bytes = 0;

  static Upcoming block(MatrixView matrix, int64_t rows, int64_t columns) {
    const auto* data = static_cast<const std::byte*>(matrix.data);
    const int64_t size = size_of(matrix.dtype);
    if (matrix.column_stride == 1) return {data, rows, columns * size, matrix.row_stride * size};
    return {data, columns, rows * size, matrix.column_stride * size};
  }

  /// Splits off up to `count` runs from the front.
  Upcoming take(int64_t count) {
    const Upcoming front{data, std::min(count, runs), run_bytes, stride_bytes};
    data += front.runs * stride_bytes;
    runs -= front.runs;
    return front;
  }
};

/// c[rows, columns] = a[rows, depth] b[depth, columns] + addend, all f32.
struct BlockProduct {
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t depth = 0;
  MatrixView a;              ///< Read one element at a time, so any strides will do.
  const float* b = nullptr;  ///< Read in whole vectors, so its rows must be padded.
  int64_t b_stride = 0;
  int64_t panel_stride = 0;  ///< Of `b`, as in `BlockCopy`.
  float* c = nullptr;
  int64_t c_stride = 0;
  const float* addend = nullptr;  ///< May be null, or `c` itself.
  int64_t addend_stride = 0;
  /// Whether to fetch `c` and `upcoming` into cache meanwhile. Small products are faster without.
  bool prefetch = false;
  std::array<Upcoming, 2> upcoming;
};
void multiply_block(const BlockProduct& product);

/// The most rows of `DotProducts::few`.
inline constexpr int64_t kFewRows = 4;

/// c[i * c_few_stride + j * c_many_stride] += few[i] · many[j]. The rows of both are contiguous.
struct DotProducts {
  int64_t few_rows = 0;
  int64_t many_rows = 0;
  int64_t depth = 0;
  MatrixView few;   ///< f32
  MatrixView many;  ///< f32, bf16 or f16; read once.
  float* c = nullptr;
  int64_t c_few_stride = 0;
  int64_t c_many_stride = 1;
};
void add_dot_products(const DotProducts& products);

/// sums[width] += factors[i] * rows[i], for each of `count` contiguous rows in order.
struct ScaledRows {
  int64_t count = 0;
  int64_t width = 0;
  const float* factors = nullptr;
  MatrixView rows;  ///< bf16 or f16
  float* sums = nullptr;
};
void add_scaled_rows(const ScaledRows& rows);

}  // namespace weft::detail::cpu
