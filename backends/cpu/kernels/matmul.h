#pragma once

#include <weft/core/dtype.h>
#include <weft/core/shape.h>

#include <cstdint>

namespace weft::detail::cpu {

/// How an operand of a matrix product lies in memory, in elements. One of `row` and `column` is 1,
/// unless its axis has only one element.
struct MatrixStrides {
  Shape batch;  ///< One per batch axis; 0 repeats a matrix.
  int64_t row = 0;
  int64_t column = 1;
};

/// c[batch..., m, n] = a[batch..., m, k] b[batch..., k, n] + bias[n]
struct Matmul {
  DType dtype = DType::f32;  ///< Of every operand; not bool. Halves accumulate in f32; integers wrap.
  Shape batch;
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  MatrixStrides a;
  MatrixStrides b;
};

/// Overwrites the dense `c`, which overlaps no input. `bias` is dense, or null.
/// The result does not depend on the thread count, except for the large products that go to oneDNN: f32
/// without AVX2, and bf16 on a processor with bf16 arithmetic.
void matmul(const Matmul& product, const void* a, const void* b, const void* bias, void* c);

}  // namespace weft::detail::cpu
