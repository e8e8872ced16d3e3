#pragma once

#include <weft/backends/cpu/kernels/blocks.h>

#include <cstddef>
#include <cstdint>
#include <optional>

// The ways to compute one matrix product, among which `matmul` chooses. In all but oneDNN's, an element's
// value does not depend on which part of the product it was computed with.
namespace weft::detail::cpu {

/// c[m, n] = a[m, k] b[k, n] + bias[n], with no size 0. `c` and `bias` have the dtype of `a` and `b`,
/// except that they are f32 for the kernels that say so.
struct MatrixProduct {
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  MatrixView a;
  MatrixView b;
  const void* bias = nullptr;
  void* c = nullptr;
  int64_t c_stride = 0;
};

/// How `multiply_by_tiles` walks a product: for each block of b, down the whole of a in chunks.
struct Blocking {
  int64_t rows = 0;  ///< Of a chunk of a.
  int64_t depth = 0;
  int64_t columns = 0;  ///< Of a block of b.
  /// Whether a has so few rows that fetching b from memory is much of the work.
  bool streams_b = false;
  /// Whether to skip most of what lies above c's diagonal, which is then unspecified.
  bool lower_only = false;
  /// Whether to add to what c holds, in place of a bias.
  bool accumulates = false;
};
Blocking choose_blocking(const MatrixProduct& product);

/// For float operands; `c` and `bias` are f32. Single-threaded.
void multiply_by_tiles(const MatrixProduct& product, const Blocking& blocking);

/// For float operands where m is at most `kFewRows` and b's columns are contiguous; `c` and `bias` are f32.
/// Single-threaded.
void multiply_by_few_rows(const MatrixProduct& product);

/// The same where n is at most `kFewRows` and a's rows are contiguous.
void multiply_by_few_columns(const MatrixProduct& product);

/// The same where b is bf16 or f16 and its rows are contiguous. It is meant for one row of a.
void multiply_by_scaled_rows(const MatrixProduct& product);

/// For f64 and integers. Single-threaded.
void multiply_plainly(const MatrixProduct& product);

struct BlasLayout {
  char transposition;
  int64_t leading_stride;
};

/// Nothing for rows that overlap or run backwards, which neither BLAS nor oneDNN can describe.
std::optional<BlasLayout> blas_layout(const MatrixView& matrix, int64_t rows, int64_t columns);

/// For f32, on all threads. Returns false, having done nothing, for strides that oneDNN does not take.
bool multiply_with_onednn(const MatrixProduct& product);

/// The same for bf16. It also returns false on a processor that has no bf16 arithmetic.
bool multiply_in_bf16(const MatrixProduct& product);

}  // namespace weft::detail::cpu
