#include <weft/backends/cpu/kernels/matrix_product.h>
#include <weft/backends/cpu/linalg/linalg.h>
#include <weft/backends/cpu/threads.h>

// c = a a^T is cut into strips of columns. Each is multiplied from the diagonal down, and then mirrored.
namespace weft::detail::cpu {
namespace {

/// Wide strips read a fewer times. Each thread gets at least a long one and a short one.
int64_t strip_width(int64_t size, int64_t threads) {
  constexpr int64_t kWidest = 384;
  const int64_t strips = round_up(ceil_div(size, kWidest), 2 * threads);
  return round_up(ceil_div(size, strips), tile_shape().columns);
}

/// Copies the first `columns` of the lower triangle of c[size, size] to its first rows.
void mirror(float* c, int64_t stride, int64_t size, int64_t columns) {
  // Rows [first, last), as far as column `end`.
  const auto mirror_block = [&](int64_t first, int64_t last, int64_t end) {
    copy_block({.from = MatrixView{.data = c + first * stride, .row_stride = stride}.transposed(),
                .rows = end,
                .columns = last - first,
                .to = c + first,
                .to_stride = stride,
                .pad = false});
  };
  for (int64_t first = 0; first < columns; first += kLineFloats) {
    const int64_t last = std::min(first + kLineFloats, columns);
    mirror_block(first, last, first);
    for (int64_t i = first; i < last; ++i) {
      for (int64_t j = i + 1; j < last; ++j) c[i * stride + j] = c[j * stride + i];
    }
  }
  if (size > columns) mirror_block(columns, size, columns);
}

void fill_strip(const MatrixProduct& whole, const Blocking& blocking, int64_t first, int64_t width) {
  float* corner = static_cast<float*>(whole.c) + first * whole.c_stride + first;
  const MatrixProduct strip{.m = whole.m - first,
                            .n = std::min(width, whole.n - first),
                            .k = whole.k,
                            .a = whole.a.from(first, 0),
                            .b = whole.b.from(0, first),
                            .c = corner,
                            .c_stride = whole.c_stride};
  multiply_by_tiles(strip, blocking);
  mirror(corner, whole.c_stride, strip.m, strip.n);
}

/// How far into `x` its matrix number `index` begins.
int64_t offset_of(const View& x, int64_t index) {
  int64_t offset = 0;
  for (int axis = -3; index > 0; index /= x.shape[axis--]) offset += index % x.shape[axis] * x.strides[axis];
  return offset;
}

}  // namespace

Launch prepare_gram(const Step& step) {
  const View& input = step.inputs[0];
  const int across = std::get<GramAttrs>(step.attrs).of_columns ? -1 : -2;  // from one vector to the next
  const int along = -3 - across;
  const int64_t size = input.shape[across];
  const int64_t depth = input.shape[along];
  const int64_t count = input.shape.slice(0, -2).elements();
  if (count * size * depth == 0)
    return [elements = count * size * size](Operands x) { std::fill_n(x.at(1), elements, 0.0F); };

  // The stride of an axis of one element means nothing, and the kernels need one that is 1.
  const MatrixView layout{.row_stride = size > 1 ? input.strides[across] : 1,
                          .column_stride = depth > 1 ? input.strides[along] : 1};
  const MatrixProduct first{
      .m = size, .n = size, .k = depth, .a = layout, .b = layout.transposed(), .c_stride = size};
  return [=](Operands x) {
    // The blocking fixes the order of every sum, so the strips may depend on the thread count.
    Blocking blocking = choose_blocking(first);
    blocking.lower_only = true;
    const int64_t width = strip_width(size, ceil_div(thread_count(), count));
    const int64_t strips = ceil_div(size, width);
    const int64_t grain = items_per_task(count * strips, size * std::min(size, width) * depth);
    parallel_for_ranges(count * strips, grain, [&](int64_t begin, int64_t end) {
      for (int64_t task = begin; task < end; ++task) {
        const int64_t index = task / strips;
        MatrixProduct whole = first;
        whole.a.data = whole.b.data = x.at(0) + offset_of(input, index);
        whole.c = x.at(1) + index * size * size;
        // Long and short strips alternate, so that any run of tasks is a fair share.
        const int64_t turn = task % strips;
        const int64_t strip = turn % 2 == 0 ? turn / 2 : strips - 1 - turn / 2;
        fill_strip(whole, blocking, strip * width, width);
      }
    });
  };
}

}  // namespace weft::detail::cpu
