#include <algorithm>
#include <cmath>
#include <limits>

#include "backends/cuda/double/factorizations.h"
#include "backends/cuda/double/handles.h"
#include "backends/cuda/double/parts.h"
#include "backends/cuda/double/stream.h"

namespace weft::test::gpu {
namespace {

constexpr cusolverStatus_t kSuccess = CUSOLVER_STATUS_SUCCESS;
constexpr double kUndefined = std::numeric_limits<double>::quiet_NaN();
constexpr size_t kHostBytes = 24;

struct Library {
  Handles<cusolverDnHandle_t, cudaStream_t> streams{"cuSOLVER handle"};
  Handles<cusolverDnParams_t, bool> parameters{"cusolverDnParams_t"};
  Handles<gesvdjInfo_t, bool> jacobi{"gesvdjInfo_t"};
};

Library& library = lasting<Library>();

/// In elements. It grows with every size, so that one asked for with other sizes is found out.
int work_for(int64_t rows, int64_t columns, int64_t count = 1) {
  return static_cast<int>(count * rows * (columns + 1));
}

cusolverStatus_t give_sizes(int work, cudaDataType type, size_t* on_device, size_t* on_host) {
  *on_device = work * size_of(dtype_for(type));
  *on_host = kHostBytes;
  return kSuccess;
}

struct Workspace {
  void* address = nullptr;
  int64_t bytes = 0;
  int64_t alignment = 1;
};

Workspace workspace_of(void* address, int64_t given, int needed, DType dtype) {
  require(given >= needed, "the workspace is smaller than bufferSize gave");
  return {address, given * size_of(dtype), size_of(dtype)};
}

/// For the 64-bit interface, which counts in bytes and has a second workspace on the host.
Workspace workspace_of(cusolverDnParams_t parameters, void* address, size_t bytes, const void* host,
                       size_t host_bytes, int needed, DType dtype) {
  library.parameters[parameters];
  require_host("the host's workspace", host);
  require(host_bytes >= kHostBytes, "the host's workspace is smaller than bufferSize gave");
  return workspace_of(address, static_cast<int64_t>(bytes) / size_of(dtype), needed, dtype);
}

/// Queues `solve` for each of `count` matrices. It gives that one's `info`.
cusolverStatus_t queue(cusolverDnHandle_t handle, std::string_view name, Workspace workspace, int* infos,
                       int64_t count, const std::function<int(int64_t index)>& solve) {
  require_no_capture(library.streams[handle]);  // cuSOLVER may wait for the device
  enqueue(library.streams[handle], name, [=] {
    // Before, which spoils an input that lies there, and after, which spoils a result.
    use_workspace(workspace.address, workspace.bytes, workspace.alignment);
    for (int64_t i = 0; i < count; ++i) device_span("info", infos, count)[i] = solve(i);
    use_workspace(workspace.address, workspace.bytes, workspace.alignment);
  });
  return kSuccess;
}

DeviceMatrix vector_at(std::string_view name, DType dtype, const void* address, int64_t size) {
  return matrix_at(name, dtype, address, size, 1, std::max<int64_t>(size, 1));
}

/// Matrix `index` of a batch in which each follows the one before.
DeviceMatrix following(DeviceMatrix first, int64_t index) {
  first.address = static_cast<const std::byte*>(first.address) +
                  index * first.leading * first.columns * size_of(first.dtype);
  return first;
}

/// The iterative solvers promise nothing for NaN or infinity, not even to return.
std::vector<double> read_finite(const DeviceMatrix& matrix) {
  std::vector<double> elements = matrix.read();
  require(std::ranges::all_of(elements, [](double x) { return std::isfinite(x); }), matrix.name,
          " is not finite");
  return elements;
}

char letter_for(cublasFillMode_t fill) { return fill == CUBLAS_FILL_MODE_LOWER ? 'L' : 'U'; }

cusolverStatus_t syev(cusolverDnHandle_t handle, cusolverDnParams_t parameters, cusolverEigMode_t mode,
                      cublasFillMode_t fill, int64_t n, cudaDataType type, void* matrices, int64_t lda,
                      cudaDataType values_type, void* values, cudaDataType compute_type, void* work,
                      size_t bytes, void* host, size_t host_bytes, int* infos, int64_t count) {
  const DeviceMatrix a = matrix_at("A", dtype_for(type), matrices, n, n, lda);
  const DeviceMatrix w = vector_at("W", a.dtype, values, n);
  require(values_type == type && compute_type == type, "the types differ");
  require(n * lda * count <= std::numeric_limits<int32_t>::max(), "n * lda * batchSize is past 32 bits");
  const Workspace workspace =
      workspace_of(parameters, work, bytes, host, host_bytes, work_for(n, n, count), a.dtype);
  return queue(handle, "cusolverDnXsyevBatched", workspace, infos, count, [=](int64_t i) {
    std::vector<double> vectors = read_finite(following(a, i));
    std::vector<double> eigenvalues(n);
    const int info = LAPACKE_dsyev(LAPACK_COL_MAJOR, mode == CUSOLVER_EIG_MODE_VECTOR ? 'V' : 'N',
                                   letter_for(fill), n, vectors.data(), n, eigenvalues.data());
    following(a, i).write(vectors);
    following(w, i).write(eigenvalues);
    return info;
  });
}

cusolverStatus_t geqrf(cusolverDnHandle_t handle, cusolverDnParams_t parameters, int64_t m, int64_t n,
                       cudaDataType type, void* matrix, int64_t lda, cudaDataType tau_type, void* factors,
                       cudaDataType compute_type, void* work, size_t bytes, void* host, size_t host_bytes,
                       int* info) {
  const DeviceMatrix a = matrix_at("A", dtype_for(type), matrix, m, n, lda);
  const DeviceMatrix tau = vector_at("tau", a.dtype, factors, std::min(m, n));
  require(tau_type == type && compute_type == type, "the types differ");
  const Workspace workspace =
      workspace_of(parameters, work, bytes, host, host_bytes, work_for(m, n), a.dtype);
  return queue(handle, "cusolverDnXgeqrf", workspace, info, 1, [=](int64_t /*index*/) {
    std::vector<double> elements = a.read();
    std::vector<double> scales(tau.rows);
    const int status = LAPACKE_dgeqrf(LAPACK_COL_MAJOR, m, n, elements.data(), m, scales.data());
    a.write(elements);
    tau.write(scales);
    return status;
  });
}

template <class T>
cusolverStatus_t orgqr(cusolverDnHandle_t handle, int m, int n, int k, T* matrix, int lda, const T* factors,
                       T* work, int work_size, int* info) {
  require(k >= 0 && n >= k && m >= n, "the sizes are not m >= n >= k >= 0");
  const DeviceMatrix a = matrix_at("A", kDTypeOf<T>, matrix, m, n, lda);
  const DeviceMatrix tau = vector_at("tau", a.dtype, factors, k);
  return queue(handle, "orgqr", workspace_of(work, work_size, work_for(m, n), a.dtype), info, 1,
               [=](int64_t /*index*/) {
                 std::vector<double> elements = a.read();
                 const int status =
                     LAPACKE_dorgqr(LAPACK_COL_MAJOR, m, n, k, elements.data(), m, tau.read().data());
                 a.write(elements);
                 return status;
               });
}

template <class T>
cusolverStatus_t gesvdj(cusolverDnHandle_t handle, cusolverEigMode_t mode, int economy, int m, int n,
                        T* matrix, int lda, T* values, T* left, int ldu, T* right, int ldv, T* work,
                        int work_size, int* info, gesvdjInfo_t parameters) {
  library.jacobi[parameters];
  require(mode == CUSOLVER_EIG_MODE_VECTOR && economy != 0, "the double gives only the economy factors");
  const int k = std::min(m, n);
  const DeviceMatrix a = matrix_at("A", kDTypeOf<T>, matrix, m, n, lda);
  const DeviceMatrix s = vector_at("S", a.dtype, values, k);
  const DeviceMatrix u = matrix_at("U", a.dtype, left, m, k, ldu);
  const DeviceMatrix v = matrix_at("V", a.dtype, right, n, k, ldv);
  return queue(handle, "gesvdj", workspace_of(work, work_size, work_for(m, n), a.dtype), info, 1,
               [=](int64_t /*index*/) {
                 std::vector<double> singular(k);
                 std::vector<double> of_u(m * k);
                 std::vector<double> of_vt(k * n);
                 const int status = LAPACKE_dgesdd(LAPACK_COL_MAJOR, 'S', m, n, read_finite(a).data(), m,
                                                   singular.data(), of_u.data(), m, of_vt.data(), k);
                 std::vector<double> of_v(n * k);  // unlike LAPACK, cuSOLVER does not transpose it
                 for (int i = 0; i < n * k; ++i) of_v[i] = of_vt[i % n * k + i / n];
                 a.write(std::vector(m * n, kUndefined));
                 s.write(singular);
                 u.write(of_u);
                 v.write(of_v);
                 return status;
               });
}

template <class T>
cusolverStatus_t potrf(cusolverDnHandle_t handle, cublasFillMode_t fill, int n, T** list, int lda, int* infos,
                       int count) {
  const DeviceMatrix a = matrix_at("A", kDTypeOf<T>, list, n, n, lda);
  return queue(handle, "potrfBatched", {}, infos, count, [=](int64_t index) {
    std::vector<double> elements = listed(a, index).read();
    const int info = LAPACKE_dpotrf_work(LAPACK_COL_MAJOR, letter_for(fill), n, elements.data(), n);
    // The other triangle is its workspace.
    for (int j = 0; j < n; ++j) {
      for (int i = 0; i < j; ++i)
        elements[fill == CUBLAS_FILL_MODE_LOWER ? j * n + i : i * n + j] = kUndefined;
    }
    listed(a, index).write(elements);
    return info;
  });
}

cusolverStatus_t getrf(cusolverDnHandle_t handle, cusolverDnParams_t parameters, int64_t m, int64_t n,
                       cudaDataType type, void* matrix, int64_t lda, int64_t* pivots,
                       cudaDataType compute_type, void* work, size_t bytes, void* host, size_t host_bytes,
                       int* info) {
  const DeviceMatrix a = matrix_at("A", dtype_for(type), matrix, m, n, lda);
  require(compute_type == type, "the types differ");
  const Workspace workspace =
      workspace_of(parameters, work, bytes, host, host_bytes, work_for(m, n), a.dtype);
  return queue(handle, "cusolverDnXgetrf", workspace, info, 1, [=](int64_t /*index*/) {
    std::vector<int> narrow;
    const int status = factor_lu(a, narrow);
    std::ranges::copy(narrow, device_span("ipiv", pivots, std::ssize(narrow)).begin());
    return status;
  });
}

cusolverStatus_t getrs(cusolverDnHandle_t handle, cusolverDnParams_t parameters, cublasOperation_t operation,
                       int64_t n, int64_t sides, cudaDataType type, const void* lu, int64_t lda,
                       const int64_t* pivots, cudaDataType b_type, void* matrix, int64_t ldb, int* info) {
  library.parameters[parameters];
  const DeviceMatrix a = matrix_at("A", dtype_for(type), lu, n, n, lda);
  const DeviceMatrix b = matrix_at("B", a.dtype, matrix, n, sides, ldb);
  require(b_type == type, "the types differ");
  return queue(handle, "cusolverDnXgetrs", {}, info, 1, [=](int64_t /*index*/) {
    const std::span wide = device_span("ipiv", pivots, n);
    solve_with_lu(a, operation != CUBLAS_OP_N, {wide.begin(), wide.end()}, b);
    return 0;
  });
}

void add_size_queries(Vendor& table) {
  table.cusolverDnXsyevBatched_bufferSize = [](auto, auto, auto, auto, int64_t n, cudaDataType type, auto,
                                               auto, auto, auto, auto, size_t* on_device, size_t* on_host,
                                               int64_t count) {
    return give_sizes(work_for(n, n, count), type, on_device, on_host);
  };
  table.cusolverDnXgeqrf_bufferSize = [](auto, auto, int64_t m, int64_t n, cudaDataType type, auto, auto,
                                         auto, auto, auto, size_t* on_device, size_t* on_host) {
    return give_sizes(work_for(m, n), type, on_device, on_host);
  };
  table.cusolverDnXgetrf_bufferSize = [](auto, auto, int64_t m, int64_t n, cudaDataType type, auto, auto,
                                         auto, size_t* on_device, size_t* on_host) {
    return give_sizes(work_for(m, n), type, on_device, on_host);
  };
  const auto for_orgqr = [](auto, int m, int n, auto, auto, auto, auto, int* work) {
    *work = work_for(m, n);
    return kSuccess;
  };
  table.cusolverDnSorgqr_bufferSize = for_orgqr;
  table.cusolverDnDorgqr_bufferSize = for_orgqr;
  const auto for_gesvdj = [](auto, auto, auto, int m, int n, auto, auto, auto, auto, auto, auto, auto,
                             int* work, auto) {
    *work = work_for(m, n);
    return kSuccess;
  };
  table.cusolverDnSgesvdj_bufferSize = for_gesvdj;
  table.cusolverDnDgesvdj_bufferSize = for_gesvdj;
}

}  // namespace

void add_cusolver(Vendor& table) {
  table.cusolverDnCreate = [](cusolverDnHandle_t* handle) {
    require_no_capture();
    *handle = library.streams.add();
    return kSuccess;
  };
  table.cusolverDnSetStream = [](cusolverDnHandle_t handle, cudaStream_t stream) {
    library.streams[handle] = stream;
    return kSuccess;
  };
  table.cusolverDnCreateParams = [](cusolverDnParams_t* parameters) {
    *parameters = library.parameters.add();
    return kSuccess;
  };
  table.cusolverDnCreateGesvdjInfo = [](gesvdjInfo_t* parameters) {
    *parameters = library.jacobi.add();
    return kSuccess;
  };
  add_size_queries(table);
  table.cusolverDnXsyevBatched = syev;
  table.cusolverDnXgeqrf = geqrf;
  table.cusolverDnSorgqr = orgqr<float>;
  table.cusolverDnDorgqr = orgqr<double>;
  table.cusolverDnSgesvdj = gesvdj<float>;
  table.cusolverDnDgesvdj = gesvdj<double>;
  table.cusolverDnSpotrfBatched = potrf<float>;
  table.cusolverDnDpotrfBatched = potrf<double>;
  table.cusolverDnXgetrf = getrf;
  table.cusolverDnXgetrs = getrs;
}

}  // namespace weft::test::gpu
