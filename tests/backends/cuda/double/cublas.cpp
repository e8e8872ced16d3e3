#include <cblas.h>

#include <algorithm>

#include "backends/cuda/double/factorizations.h"
#include "backends/cuda/double/handles.h"
#include "backends/cuda/double/parts.h"
#include "backends/cuda/double/stream.h"

namespace weft::test::gpu {
namespace {

struct Library {
  Handles<cublasHandle_t, cudaStream_t> streams{"cuBLAS handle"};
};

Library& library = lasting<Library>();

template <class T>
cublasStatus_t getrf(cublasHandle_t handle, int n, T* const* list, int lda, int* pivots, int* infos,
                     int count) {
  const DeviceMatrix a = matrix_at("A", kDTypeOf<T>, list, n, n, lda);
  enqueue(library.streams[handle], "getrfBatched", [=] {
    const std::span all_pivots = device_span("PivotArray", pivots, int64_t{count} * n);
    for (int i = 0; i < count; ++i) {
      std::vector<int> own;
      device_span("infoArray", infos, count)[i] = factor_lu(listed(a, i), own);
      std::ranges::copy(own, &all_pivots[int64_t{i} * n]);
    }
  });
  return CUBLAS_STATUS_SUCCESS;
}

template <class T>
cublasStatus_t getrs(cublasHandle_t handle, cublasOperation_t operation, int n, int sides,
                     const T* const* a_list, int lda, const int* pivots, T* const* b_list, int ldb, int* info,
                     int count) {
  const DeviceMatrix a = matrix_at("A", kDTypeOf<T>, a_list, n, n, lda);
  const DeviceMatrix b = matrix_at("B", kDTypeOf<T>, b_list, n, sides, ldb);
  require_host("info", info);
  *info = 0;
  enqueue(library.streams[handle], "getrsBatched", [=] {
    for (int i = 0; i < count; ++i) {
      const std::span own = device_span("devIpiv", pivots + int64_t{i} * n, n);
      solve_with_lu(listed(a, i), operation != CUBLAS_OP_N, {own.begin(), own.end()}, listed(b, i));
    }
  });
  return CUBLAS_STATUS_SUCCESS;
}

template <class T>
cublasStatus_t trsm(cublasHandle_t handle, cublasSideMode_t side, cublasFillMode_t fill,
                    cublasOperation_t operation, cublasDiagType_t diagonal, int m, int n, const T* alpha,
                    const T* const* a_list, int lda, T* const* b_list, int ldb, int count) {
  const int order = side == CUBLAS_SIDE_LEFT ? m : n;
  const DeviceMatrix a = matrix_at("A", kDTypeOf<T>, a_list, order, order, lda);
  const DeviceMatrix b = matrix_at("B", kDTypeOf<T>, b_list, m, n, ldb);
  require_host("alpha", alpha);
  enqueue(library.streams[handle], "trsmBatched", [=, alpha = *alpha] {
    for (int i = 0; i < count; ++i) {
      std::vector<double> elements = listed(b, i).read();
      cblas_dtrsm(CblasColMajor, side == CUBLAS_SIDE_LEFT ? CblasLeft : CblasRight,
                  fill == CUBLAS_FILL_MODE_LOWER ? CblasLower : CblasUpper,
                  operation == CUBLAS_OP_N ? CblasNoTrans : CblasTrans,
                  diagonal == CUBLAS_DIAG_UNIT ? CblasUnit : CblasNonUnit, m, n, alpha,
                  listed(a, i).read().data(), order, elements.data(), m);
      listed(b, i).write(elements);
    }
  });
  return CUBLAS_STATUS_SUCCESS;
}

}  // namespace

void add_cublas(Vendor& table) {
  openblas_set_num_threads(1);
  table.cublasCreate_v2 = [](cublasHandle_t* handle) {
    require_no_capture();
    *handle = library.streams.add();
    return CUBLAS_STATUS_SUCCESS;
  };
  table.cublasSetStream_v2 = [](cublasHandle_t handle, cudaStream_t stream) {
    library.streams[handle] = stream;
    return CUBLAS_STATUS_SUCCESS;
  };
  table.cublasSgetrfBatched = getrf<float>;
  table.cublasDgetrfBatched = getrf<double>;
  table.cublasSgetrsBatched = getrs<float>;
  table.cublasDgetrsBatched = getrs<double>;
  table.cublasStrsmBatched = trsm<float>;
  table.cublasDtrsmBatched = trsm<double>;
}

}  // namespace weft::test::gpu
