#include "backends/cuda/double/factorizations.h"

#include <algorithm>

#include "backends/cuda/double/rules.h"

namespace weft::test::gpu {

DeviceMatrix matrix_at(std::string_view name, DType dtype, const void* address, int64_t rows, int64_t columns,
                       int64_t leading) {
  const DeviceMatrix matrix{name, dtype, address, rows, columns, leading};
  require(dtype == DType::f32 || dtype == DType::f64, name, " is neither f32 nor f64");
  matrix.require_valid_shape();
  return matrix;
}

DeviceMatrix listed(DeviceMatrix batch, int64_t index) {
  batch.address =
      device_span("a list of matrices", static_cast<const void* const*>(batch.address), index + 1).back();
  return batch;
}

int factor_lu(const DeviceMatrix& a, std::vector<int>& pivots) {
  std::vector<double> elements = a.read();
  pivots.resize(std::min(a.rows, a.columns));
  const int info =
      LAPACKE_dgetrf_work(LAPACK_COL_MAJOR, a.rows, a.columns, elements.data(), a.rows, pivots.data());
  a.write(elements);
  return info;
}

void solve_with_lu(const DeviceMatrix& lu, bool transposes, const std::vector<int>& pivots,
                   const DeviceMatrix& b) {
  for (const int pivot : pivots) require(pivot >= 1 && pivot <= lu.rows, "a pivot is ", pivot);
  std::vector<double> elements = b.read();
  LAPACKE_dgetrs_work(LAPACK_COL_MAJOR, transposes ? 'T' : 'N', b.rows, b.columns, lu.read().data(), lu.rows,
                      pivots.data(), elements.data(), b.rows);
  b.write(elements);
}

}  // namespace weft::test::gpu
