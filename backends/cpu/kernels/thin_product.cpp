#include <weft/backends/cpu/kernels/matrix_product.h>
#include <weft/backends/cpu/kernels/scratch.h>

#include <algorithm>

// Products with a handful of rows or columns read their large operand once, so packing it cannot pay.
namespace weft::detail::cpu {
namespace {

void start_from_bias(const MatrixProduct& p) {
  if (p.c_stride == 1) {  // one column, with no call for each row
    std::fill_n(static_cast<float*>(p.c), p.m, p.bias == nullptr ? 0.0F : *static_cast<const float*>(p.bias));
    return;
  }
  for (int64_t row = 0; row < p.m; ++row) {
    float* c = static_cast<float*>(p.c) + row * p.c_stride;
    p.bias == nullptr ? std::fill_n(c, p.n, 0.0F) : std::copy_n(static_cast<const float*>(p.bias), p.n, c);
  }
}

/// Sets c to the bias and adds `whole` to it, in stretches that keep `few` in cache and the sums accurate.
void multiply_by_dots(const MatrixProduct& p, const DotProducts& whole) {
  constexpr int64_t kMostDepth = 4096;
  start_from_bias(p);
  for (int64_t at = 0; at < p.k; at += kMostDepth) {
    DotProducts part = whole;
    part.depth = std::min(kMostDepth, p.k - at);
    part.few = whole.few.from(0, at);
    part.many = whole.many.from(0, at);
    if (part.few.dtype != DType::f32 || part.few.column_stride != 1) {
      thread_local Scratch scratch;
      const int64_t stride = round_up(part.depth, kLineFloats);
      float* packed = scratch.reserve(part.few_rows * stride);
      copy_block({.from = part.few,
                  .rows = part.few_rows,
                  .columns = part.depth,
                  .to = packed,
                  .to_stride = stride});
      part.few = {.data = packed, .row_stride = stride};
    }
    add_dot_products(part);
  }
}

}  // namespace

void multiply_by_few_rows(const MatrixProduct& p) {
  multiply_by_dots(p, {.few_rows = p.m,
                       .many_rows = p.n,
                       .few = p.a,
                       .many = p.b.transposed(),
                       .c = static_cast<float*>(p.c),
                       .c_few_stride = p.c_stride,
                       .c_many_stride = 1});
}

void multiply_by_few_columns(const MatrixProduct& p) {
  multiply_by_dots(p, {.few_rows = p.n,
                       .many_rows = p.m,
                       .few = p.b.transposed(),
                       .many = p.a,
                       .c = static_cast<float*>(p.c),
                       .c_few_stride = 1,
                       .c_many_stride = p.c_stride});
}

void multiply_by_scaled_rows(const MatrixProduct& p) {
  thread_local Scratch scratch;
  float* factors = scratch.reserve(round_up(p.k, kLineFloats));
  start_from_bias(p);
  for (int64_t row = 0; row < p.m; ++row) {
    copy_block({.from = p.a.from(row, 0), .rows = 1, .columns = p.k, .to = factors});
    add_scaled_rows({.count = p.k,
                     .width = p.n,
                     .factors = factors,
                     .rows = p.b,
                     .sums = static_cast<float*>(p.c) + row * p.c_stride});
  }
}

}  // namespace weft::detail::cpu
