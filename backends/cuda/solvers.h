#pragma once

#include <weft/backends/cuda/recipe.h>

// Factorisations on cuSOLVER and cuBLAS, which work in place on column-major matrices: each view here is
// dense and [batch, columns, rows], and none is empty. A matrix's `status`, an i32, is 0 unless it had no
// answer.
namespace weft::detail::cuda {

/// Reads the lower triangle of `a`, and leaves the eigenvectors there.
void add_eigh(Recipe& recipe, const View& a, const View& values, const View& status);

/// Leaves r on and above the diagonal of `a`, and the reflections below it and in `factors`.
void add_householder_qr(Recipe& recipe, const View& a, const View& factors, const View& status);
/// Turns the reflections, which are the first columns of each matrix, into q.
void add_q_from_reflections(Recipe& recipe, const View& a, const View& factors, const View& status);

void add_svd(Recipe& recipe, const View& a, const View& u, const View& values, const View& v,
             const View& status);

/// Reads and writes the lower triangle.
void add_cholesky(Recipe& recipe, const View& a, const View& status);

/// These leave x in `b`.
void add_solve(Recipe& recipe, const View& a, const View& b, const View& status);
void add_triangular_solve(Recipe& recipe, const View& a, const View& b, TriangleAttrs triangle);

}  // namespace weft::detail::cuda
