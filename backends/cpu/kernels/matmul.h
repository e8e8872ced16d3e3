#pragma once

#include <weft/backends/cpu/kernels/matrix_product.h>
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

/// A `Matmul` with its method chosen.
class MatmulKernel {
 public:
  enum class Route : uint8_t { tiles, few_rows, few_columns, scaled_rows, plain };

  MatmulKernel(const Matmul& layout, bool has_bias);

  /// Overwrites the dense `c`, which overlaps no input. `bias` is dense, or null if there is none.
  /// The result does not depend on the thread count, except for the large products that go to oneDNN: f32
  /// without AVX2, and bf16 on a processor with bf16 arithmetic.
  void operator()(const void* a, const void* b, const void* bias, void* c) const;

 private:
  /// The batch's product number `index`, given its first.
  MatrixProduct product_at(MatrixProduct p, int64_t index) const;
  void multiply_batch(const MatrixProduct& first) const;

  MatrixProduct first_;  // without its addresses
  int64_t count_ = 1;    // of products of the same sizes, whose results follow one another
  int rank_ = 0;         // how many of the leading batch axes they span
  bool swaps_operands_ = false;
  bool is_small_ = false;  // one product, for one thread, with nothing to convert
  Route route_ = Route::plain;
  Blocking blocking_;
  Matmul layout_;
};

}  // namespace weft::detail::cpu
