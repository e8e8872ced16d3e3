#include <weft/backends/cpu/kernels/matrix_product.h>
#include <weft/backends/cpu/linalg/linalg.h>
#include <weft/backends/cpu/threads.h>

// c = a a^T is cut into strips of columns. Each is multiplied from the diagonal down, and then mirrored.
namespace weft::detail::cpu {
namespace {

/// Strips compute all of their block on the diagonal, which narrow ones keep small; wide ones read a fewer
/// times.
int64_t strip_width(int64_t size) {
  return round_up(std::clamp<int64_t>(size / 8, 64, 256), tile_shape().columns);
}

void fill_strip(const MatrixProduct& whole, int64_t first, int64_t width) {
  float* corner = static_cast<float*>(whole.c) + first * whole.c_stride + first;
  const MatrixProduct strip{.m = whole.m - first,
                            .n = std::min(width, whole.n - first),
                            .k = whole.k,
                            .a = whole.a.from(first, 0),
                            .b = whole.b.from(0, first),
                            .c = corner,
                            .c_stride = whole.c_stride};
  multiply_by_tiles(strip, choose_blocking(strip));
  if (strip.m == strip.n) return;
  const MatrixView below{.data = corner + strip.n * whole.c_stride, .row_stride = whole.c_stride};
  copy_block({.from = below.transposed(),
              .rows = strip.n,
              .columns = strip.m - strip.n,
              .to = corner + strip.n,
              .to_stride = whole.c_stride,
              .pad = false});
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
  const int64_t width = strip_width(size);
  const int64_t strips = ceil_div(size, width);
  const int64_t grain = ceil_div(kTaskWork, size * std::min(size, width) * depth);
  return [=](Operands x) {
    parallel_for_ranges(count * strips, grain, [&](int64_t first, int64_t last) {
      for (int64_t task = first; task < last; ++task) {
        const int64_t index = task / strips;
        MatrixView a = layout;
        a.data = x.at(0) + offset_of(input, index);
        float* c = x.at(1) + index * size * size;
        // Long and short strips alternate, so that any run of tasks is a fair share.
        const int64_t turn = task % strips;
        const int64_t strip = turn % 2 == 0 ? turn / 2 : strips - 1 - turn / 2;
        fill_strip({.m = size, .n = size, .k = depth, .a = a, .b = a.transposed(), .c = c, .c_stride = size},
                   strip * width, width);
      }
    });
  };
}

}  // namespace weft::detail::cpu
