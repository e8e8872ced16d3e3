#pragma once

#include <weft/core/tensor.h>

#include <cstdint>

// Each function works on the last two axes and treats any others as a batch. Below, k = min(m, n).
//
// Integers give f32. bf16 and f16 are computed in f32, and rounded at the end. A matrix that is not finite,
// or that has no answer, gives NaN throughout its own results and leaves the rest of the batch alone.
namespace weft::linalg {

struct EighResult {
  Tensor eigenvalues;   ///< [..., n], ascending
  Tensor eigenvectors;  ///< [..., n, n], orthonormal columns whose signs are arbitrary
};

/// The eigendecomposition of the symmetric matrix (a + a^T) / 2.
/// The eigenvectors have a gradient only where no eigenvalue is repeated.
EighResult eigh(const Tensor& a);

struct QrResult {
  Tensor q;  ///< [..., m, k], orthonormal columns
  Tensor r;  ///< [..., k, n], upper triangular; as in LAPACK, its diagonal may be negative
};

/// a = q r. It has a gradient where the first k columns of `a` are independent.
QrResult qr(const Tensor& a);

struct SvdResult {
  Tensor u;   ///< [..., m, k], orthonormal columns
  Tensor s;   ///< [..., k], descending
  Tensor vh;  ///< [..., k, n], orthonormal rows
};

/// a = u diag(s) vh. The sign of each pair of singular vectors is arbitrary, and they have a gradient only
/// where the singular values are distinct and not zero.
SvdResult svd(const Tensor& a);

/// The lower triangular l with l l^T = (a + a^T) / 2; NaN if that is not positive definite.
Tensor cholesky(const Tensor& a);

/// The x with a x = b, for `a` [..., n, n] and `b` [..., n, r] or [n]. Leading axes broadcast.
/// NaN if elimination meets a zero pivot. Rounding can hide one, and x is then huge.
Tensor solve(const Tensor& a, const Tensor& b);

struct TriangularSolveOptions {
  /// Which triangle of `a` to read.
  bool lower = true;
  /// Takes the diagonal to be ones, and does not read it.
  bool unit_diagonal = false;
};

/// `solve` for a triangular `a`, by substitution.
Tensor triangular_solve(const Tensor& a, const Tensor& b, const TriangularSolveOptions& options = {});

/// Which vectors `gram` multiplies.
enum class GramOf : uint8_t { columns, rows };

/// The dot products of all pairs of columns of `x`, x^T x, or of its rows, x x^T, in about half the time of
/// `matmul`. Like `matmul`, it lets a NaN reach only the sums that it is part of.
Tensor gram(const Tensor& x, GramOf vectors = GramOf::columns);

// Unlike the rest, `diagonal` and `trace` keep an integer dtype, as `sum` does, and read only the diagonal.

/// The main diagonal, [..., k].
Tensor diagonal(const Tensor& a);
/// The sum of the main diagonal.
Tensor trace(const Tensor& a);

/// The Euclidean norm over `axes`, which need not be the last two. As in PyTorch, its gradient is 0 where it
/// is 0; that of `sqrt(sum(square(x)))` is NaN.
Tensor norm(const Tensor& x, const Axes& axes = Axes::all(), bool keepdims = false);

}  // namespace weft::linalg
