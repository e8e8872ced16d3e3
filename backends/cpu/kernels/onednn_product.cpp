#include <weft/backends/cpu/kernels/matrix_product.h>
#include <weft/backends/cpu/kernels/onednn_threadpool.h>
#include <weft/backends/cpu/threads.h>
#include <weft/core/error.h>

#include <oneapi/dnnl/dnnl_debug.h>
#include <oneapi/dnnl/dnnl_threadpool.h>

#include <algorithm>
#include <optional>

namespace weft::detail::cpu {

std::optional<BlasLayout> blas_layout(const MatrixView& matrix, int64_t rows, int64_t columns) {
  if (matrix.column_stride == 1 && matrix.row_stride >= columns) return BlasLayout{'N', matrix.row_stride};
  if (matrix.row_stride == 1 && matrix.column_stride >= rows) return BlasLayout{'T', matrix.column_stride};
  return std::nullopt;
}

// sgemm rather than the matmul primitive, which takes most of a millisecond to create for each shape.
bool multiply_with_onednn(const MatrixProduct& p) {
  const std::optional a = blas_layout(p.a, p.m, p.k);
  const std::optional b = blas_layout(p.b, p.k, p.n);
  if (!a || !b) return false;
  auto* c = static_cast<float*>(p.c);
  if (p.bias != nullptr) {
    for (int64_t row = 0; row < p.m; ++row)
      std::copy_n(static_cast<const float*>(p.bias), p.n, c + row * p.c_stride);
  }
  OnednnThreadpool threadpool(thread_count());
  const dnnl_status_t status = dnnl_threadpool_interop_sgemm(
      a->transposition, b->transposition, p.m, p.n, p.k, 1, static_cast<const float*>(p.a.data),
      a->leading_stride, static_cast<const float*>(p.b.data), b->leading_stride, p.bias == nullptr ? 0 : 1, c,
      p.c_stride, &threadpool);
  if (status != dnnl_success) {
    fail("matmul: oneDNN could not multiply [", p.m, ", ", p.k, "] by [", p.k, ", ", p.n,
         "]: ", dnnl_status2str(status));
  }
  return true;
}

}  // namespace weft::detail::cpu
