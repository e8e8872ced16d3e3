#include <weft/backends/cpu/isa.h>
#include <weft/backends/cpu/kernels/matmul.h>
#include <weft/backends/cpu/kernels/scratch.h>
#include <weft/backends/cpu/threads.h>

#include <algorithm>
#include <cstring>
#include <limits>

namespace weft::detail::cpu {
namespace {

using Route = MatmulKernel::Route;

/// The stride of an axis of one element means nothing, so it is made 1 when no other is.
MatrixView view(DType dtype, const MatrixStrides& strides, int64_t rows, int64_t columns) {
  MatrixView matrix{nullptr, strides.row, strides.column, dtype};
  if (rows == 1 && matrix.column_stride != 1) matrix.row_stride = 1;
  if (columns == 1 && matrix.row_stride != 1) matrix.column_stride = 1;
  return matrix;
}

bool has_halves(const MatrixProduct& p) { return widen_half(p.a.dtype) != p.a.dtype; }

/// In multiply-adds. A thin product takes as long as reading and writing its operands, whatever its
/// arithmetic.
int64_t work_of(const MatrixProduct& p) {
  constexpr int64_t kThin = 8;
  return std::max(p.m, kThin) * std::max(p.n, kThin) * (p.k + 2 * kThin);
}

Route choose_route(const MatrixProduct& p) {
  if (widen_half(p.a.dtype) != DType::f32) return Route::plain;
  if (p.k < kLineFloats) return Route::tiles;  // a dot product's final sum would outweigh the rest
  if (p.m <= kFewRows && p.b.row_stride == 1 && (p.n >= p.m || p.a.column_stride != 1)) {
    return Route::few_rows;
  }
  if (p.n <= kFewRows && p.a.column_stride == 1) return Route::few_columns;
  // The tiles read f32 where it lies, but would widen halves into a copy that one row uses only once.
  if (p.m == 1 && p.b.dtype != DType::f32 && p.b.column_stride == 1) return Route::scaled_rows;
  return Route::tiles;
}

/// With AVX2 or AVX-512 the tiles match oneDNN on large products and beat it on small and thin ones.
/// Without, oneDNN may have a better kernel than the baseline's: it is twice as fast with plain AVX.
/// It also has kernels for bf16 arithmetic, twice as fast as f32, once a product repays making one.
/// Returns false, having done nothing, where the other routes are better.
bool try_onednn(const MatrixProduct& p) {
  constexpr int64_t kLeastBf16Work = int64_t{1} << 24;
  if (std::min({p.m, p.n, p.k}) < 64) return false;
  if (p.a.dtype == DType::f32) return active_isa() == Isa::portable && multiply_with_onednn(p);
  return p.a.dtype == DType::bf16 && active_isa() == Isa::avx512 && p.m * p.n * p.k >= kLeastBf16Work &&
         multiply_in_bf16(p);
}

/// The size of the parts that each c is cut into, one for each task.
struct Part {
  int64_t rows;
  int64_t columns;
};

/// The cut of `count` products like `p` with which the busiest of `threads` is expected to finish first.
Part choose_part(const MatrixProduct& p, int64_t count, Part most, int64_t threads) {
  // Fetching and packing a part's operands takes about as long as this many more rows and columns.
  constexpr int64_t kOverhead = 24;
  // Threads never run quite alike, and smaller tasks let the faster take up the slack.
  constexpr double kExpectedWait = 0.1;
  if (threads == 1) return most;
  const TileShape tile = tile_shape();
  const int64_t fewest_down = ceil_div(p.m, most.rows);
  const int64_t fewest_across = ceil_div(p.n, most.columns);
  Part best = most;
  double best_time = std::numeric_limits<double>::infinity();
  const int64_t most_cuts = ceil_div(4 * threads, count);
  for (int64_t across = fewest_across; across < fewest_across + most_cuts; across += 1 + across / 8) {
    for (int64_t down = fewest_down; down < fewest_down + ceil_div(most_cuts, across); down += 1 + down / 8) {
      const Part part{std::min(p.m, round_up(ceil_div(p.m, down), 2)),
                      std::min(p.n, round_up(ceil_div(p.n, across), tile.columns))};
      const int64_t tasks = count * ceil_div(p.m, part.rows) * ceil_div(p.n, part.columns);
      const double time = (static_cast<double>(ceil_div(tasks, threads)) + kExpectedWait) *
                          static_cast<double>((part.rows + kOverhead) * (part.columns + kOverhead));
      if (time < best_time) {
        best = part;
        best_time = time;
      }
    }
  }
  return best;
}

MatrixProduct part_of(MatrixProduct p, int64_t row, int64_t column, Part part) {
  const int64_t size = size_of(p.a.dtype);
  p.m = std::min(part.rows, p.m - row);
  p.n = std::min(part.columns, p.n - column);
  p.a = p.a.from(row, 0);
  p.b = p.b.from(0, column);
  p.c = static_cast<std::byte*>(p.c) + (row * p.c_stride + column) * size;
  if (p.bias != nullptr) p.bias = static_cast<const std::byte*>(p.bias) + column * size;
  return p;
}

void multiply(const MatrixProduct& p, Route route, const Blocking& blocking) {
  switch (route) {
    case Route::tiles: return multiply_by_tiles(p, blocking);
    case Route::few_rows: return multiply_by_few_rows(p);
    case Route::few_columns: return multiply_by_few_columns(p);
    case Route::scaled_rows: return multiply_by_scaled_rows(p);
    case Route::plain: return multiply_plainly(p);
  }
}

/// Sums in f32 and rounds once.
void multiply_halves(const MatrixProduct& p, Route route, const Blocking& blocking) {
  thread_local Scratch scratch;
  MatrixProduct wide = p;
  wide.c_stride = round_up(p.n, kLineFloats);
  float* bias = scratch.reserve((p.m + 1) * wide.c_stride);
  float* sums = bias + wide.c_stride;
  wide.c = sums;
  if (p.bias != nullptr) {
    copy_block({.from = {.data = p.bias, .dtype = p.a.dtype}, .rows = 1, .columns = p.n, .to = bias});
    wide.bias = bias;
  }
  multiply(wide, route, blocking);
  for (int64_t row = 0; row < p.m; ++row) {
    narrow_floats(sums + row * wide.c_stride, p.n, p.a.dtype, static_cast<uint16_t*>(p.c) + row * p.c_stride);
  }
}

/// The largest part that makes sense: one block of b wide, and with room in cache for its sums when those
/// are revisited or kept apart from c.
Part largest_part(const MatrixProduct& p, Route route, const Blocking& blocking) {
  const int64_t columns = route == Route::tiles && !blocking.streams_b ? blocking.columns : p.n;
  if (p.a.dtype == DType::f32) return {p.m, columns};
  constexpr int64_t kSide = 512;
  const int64_t rows = std::min(p.m, kSide);
  return {rows, std::min(columns, kSide / rows * kSide)};
}

void fill_with_bias(const Matmul& product, const void* bias, void* c) {
  const int64_t row_bytes = product.n * size_of(product.dtype);
  if (row_bytes == 0) return;
  for (int64_t row = 0; row < product.batch.elements() * product.m; ++row) {
    std::byte* to = static_cast<std::byte*>(c) + row * row_bytes;
    bias == nullptr ? std::memset(to, 0, row_bytes) : std::memcpy(to, bias, row_bytes);
  }
}

}  // namespace

MatmulKernel::MatmulKernel(const Matmul& layout, bool has_bias)
    : rank_(layout.batch.rank()), layout_(layout) {
  if (layout.batch.elements() * layout.m * layout.n * layout.k == 0) return;
  MatrixProduct& p = first_;
  p = {.m = layout.m,
       .n = layout.n,
       .k = layout.k,
       .a = view(layout.dtype, layout.a, layout.m, layout.k),
       .b = view(layout.dtype, layout.b, layout.k, layout.n),
       .c_stride = layout.n};
  // Batch axes that share one b and continue the rows of a become part of m.
  for (; rank_ > 0; --rank_) {
    const int axis = rank_ - 1;
    if (layout.batch[axis] == 1) continue;
    if (layout.b.batch[axis] != 0) break;
    if (p.m == 1 && p.a.column_stride == 1) p.a.row_stride = layout.a.batch[axis];
    if (layout.a.batch[axis] != p.m * p.a.row_stride) break;
    p.m *= layout.batch[axis];
  }
  count_ = layout.batch.slice(0, rank_).elements();
  // A lone column of c is also a row, along which the tiles' vectors can lie.
  swaps_operands_ = p.n == 1 && p.m > 1 && !has_bias && (p.a.column_stride != 1 || p.k == 1);
  if (swaps_operands_) {
    p = {.m = 1, .n = p.m, .k = p.k, .a = p.b.transposed(), .b = p.a.transposed(), .c_stride = p.m};
    std::swap(layout_.a, layout_.b);
  }
  route_ = choose_route(p);
  if (route_ == Route::tiles) blocking_ = choose_blocking(p);
  is_small_ = count_ == 1 && work_of(p) < kLeastSharedWork && !has_halves(p);
}

void MatmulKernel::operator()(const void* a, const void* b, const void* bias, void* c) const {
  if (first_.k == 0) return fill_with_bias(layout_, bias, c);
  MatrixProduct first = first_;
  first.a.data = swaps_operands_ ? b : a;
  first.b.data = swaps_operands_ ? a : b;
  first.bias = bias;
  first.c = c;
  if (is_small_) {
    multiply(first, route_, blocking_);
  } else if (try_onednn(first)) {
    for (int64_t index = 1; index < count_; ++index) try_onednn(product_at(first, index));
  } else {
    multiply_batch(first);
  }
}

MatrixProduct MatmulKernel::product_at(MatrixProduct p, int64_t index) const {
  const int64_t size = size_of(p.a.dtype);
  p.c = static_cast<std::byte*>(p.c) + index * p.m * p.n * size;
  for (int axis = rank_ - 1; index > 0; index /= layout_.batch[axis--]) {
    const int64_t bytes = index % layout_.batch[axis] * size;
    p.a.data = static_cast<const std::byte*>(p.a.data) + bytes * layout_.a.batch[axis];
    p.b.data = static_cast<const std::byte*>(p.b.data) + bytes * layout_.b.batch[axis];
  }
  return p;
}

// The route and the blocking fix the order of every sum, so only the cut may depend on the thread count.
void MatmulKernel::multiply_batch(const MatrixProduct& first) const {
  const int64_t work = work_of(first);
  const bool is_shared = count_ * work >= kLeastSharedWork && !in_parallel_for();
  const int64_t threads = is_shared ? std::min<int64_t>(count_ * work / kTaskWork, thread_count()) : 1;
  if (threads == 1 && !has_halves(first)) {
    for (int64_t index = 0; index < count_; ++index) multiply(product_at(first, index), route_, blocking_);
    return;
  }

  const Part part = choose_part(first, count_, largest_part(first, route_, blocking_), threads);
  const int64_t across = ceil_div(first.n, part.columns);
  const int64_t parts = ceil_div(first.m, part.rows) * across;
  const int64_t grain = parts > 1 ? 1 : items_per_task(count_, work);
  parallel_for_ranges(count_ * parts, grain, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      const int64_t place = index % parts;
      const MatrixProduct p = part_of(product_at(first, index / parts), place / across * part.rows,
                                      place % across * part.columns, part);
      has_halves(p) ? multiply_halves(p, route_, blocking_) : multiply(p, route_, blocking_);
    }
  });
}

}  // namespace weft::detail::cpu
