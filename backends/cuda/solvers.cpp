#include <weft/backends/cuda/data_type.h>
#include <weft/backends/cuda/solvers.h>
#include <weft/backends/cuda/vendor.h>
#include <weft/core/error.h>

#include <algorithm>
#include <limits>

/// Calls the f32 or the f64 form of a function, whichever suits the type `T` in scope.
#define WEFT_TYPED_CALL(prefix, name, ...)        \
  if constexpr (std::is_same_v<T, float>) {       \
    WEFT_CUDA_CALL(prefix##S##name, __VA_ARGS__); \
  } else {                                        \
    WEFT_CUDA_CALL(prefix##D##name, __VA_ARGS__); \
  }

namespace weft::detail::cuda {
namespace {

constexpr int64_t kMostInt = std::numeric_limits<int>::max();

struct Handles {
  cusolverDnHandle_t solver = nullptr;
  cusolverDnParams_t parameters = nullptr;
  gesvdjInfo_t jacobi = nullptr;
  cublasHandle_t blas = nullptr;

  explicit Handles(Gpu& gpu) {
    WEFT_CUDA_CALL(cusolverDnCreate, &solver);
    WEFT_CUDA_CALL(cusolverDnSetStream, solver, gpu.stream());
    WEFT_CUDA_CALL(cusolverDnCreateParams, &parameters);
    WEFT_CUDA_CALL(cusolverDnCreateGesvdjInfo, &jacobi);
    WEFT_CUDA_CALL(cublasCreate_v2, &blas);
    WEFT_CUDA_CALL(cublasSetStream_v2, blas, gpu.stream());
  }
};

/// What the calls for one batch have in common.
struct Batch {
  Handles handles;
  cudaDataType type;
  int count, rows, columns;
  size_t device_bytes = 0;
  size_t host_bytes = 0;

  Batch(const Recipe& recipe, const View& a)
      : handles(recipe.target().gpu.service<Handles>()),
        type(data_type(a.dtype)),
        count(static_cast<int>(a.shape[0])),
        rows(static_cast<int>(a.shape[2])),
        columns(static_cast<int>(a.shape[1])) {
    if (a.shape[0] > kMostInt || a.strides[0] > kMostInt)
      fail("linalg: ", a.type(), " is too large for cuSOLVER, which counts in 32 bits");
  }
};

template <class F>
void with_float_type(DType dtype, const F& f) {
  dtype == DType::f32 ? f.template operator()<float>() : f.template operator()<double>();
}

/// Calls `body` on each `step` matrices of `operands` in turn, with how many those are. These libraries may
/// wait for the device, so no CUDA graph holds them.
template <class Body>
void add_calls(Recipe& recipe, const Batch& batch, int step, std::initializer_list<View> operands,
               Body body) {
  std::vector<int64_t> bytes_apart;
  for (const View& view : operands) bytes_apart.push_back(view.strides[0] * size_of(view.dtype));
  const auto queue = [=,
                      host = std::make_shared<std::vector<std::byte>>(batch.host_bytes)](const Call& call) {
    SmallVector<std::byte*, 8> addresses(call.operands.begin(), call.operands.end());
    for (int64_t first = 0; first < batch.count; first += step) {
      body(Call{call.stream, span_of(addresses), call.workspace}, host->data(),
           static_cast<int>(std::min<int64_t>(step, batch.count - first)));
      for (size_t i = 0; i < addresses.size(); ++i) addresses[i] += step * bytes_apart[i];
    }
  };
  recipe.add({queue, static_cast<int64_t>(batch.device_bytes), false}, operands);
}

View list_of(Recipe& recipe, const View& matrices) {
  const int64_t count = matrices.shape[0];
  const View list = recipe.scratch({{count}, DType::i64});
  recipe.kernel(instance_of("ListMatrices"), Grid::covering(count),
                {list, matrices, matrices.strides[0] * size_of(matrices.dtype), count});
  return list;
}

void add_batched_solve(Recipe& recipe, const View& a, const View& b, const View& status) {
  const Batch batch(recipe, b);
  const View pivots = recipe.scratch({{batch.count, batch.rows}, DType::i32});
  with_float_type(a.dtype, [&]<class T>() {
    add_calls(recipe, batch, batch.count, {list_of(recipe, a), list_of(recipe, b), pivots, status},
              [batch](const Call& x, void* /*host*/, int count) {
                const int n = batch.rows;
                int bad_argument = 0;  // the status that is returned says so too
                WEFT_TYPED_CALL(cublas, getrfBatched, batch.handles.blas, n, x.at<T*>(0), n, x.at<int>(2),
                                x.at<int>(3), count)
                WEFT_TYPED_CALL(cublas, getrsBatched, batch.handles.blas, CUBLAS_OP_N, n, batch.columns,
                                x.at<T*>(0), n, x.at<int>(2), x.at<T*>(1), n, &bad_argument, count)
              });
  });
}

}  // namespace

void add_eigh(Recipe& recipe, const View& a, const View& values, const View& status) {
  constexpr int64_t kMostMatrices = 16'384;  // batches of about twice this are known to fail
  Batch batch(recipe, a);
  const auto step = static_cast<int>(std::min({a.shape[0], kMostMatrices, kMostInt / a.strides[0]}));
  for (const int count : {step, (batch.count - 1) % step + 1}) {
    size_t on_device = 0;
    size_t on_host = 0;
    WEFT_CUDA_CALL(cusolverDnXsyevBatched_bufferSize, batch.handles.solver, batch.handles.parameters,
                   CUSOLVER_EIG_MODE_VECTOR, CUBLAS_FILL_MODE_LOWER, batch.rows, batch.type, nullptr,
                   batch.rows, batch.type, nullptr, batch.type, &on_device, &on_host, count);
    batch.device_bytes = std::max(batch.device_bytes, on_device);
    batch.host_bytes = std::max(batch.host_bytes, on_host);
  }
  add_calls(recipe, batch, step, {a, values, status}, [batch](const Call& x, void* host, int count) {
    WEFT_CUDA_CALL(cusolverDnXsyevBatched, batch.handles.solver, batch.handles.parameters,
                   CUSOLVER_EIG_MODE_VECTOR, CUBLAS_FILL_MODE_LOWER, batch.rows, batch.type, x.at(0),
                   batch.rows, batch.type, x.at(1), batch.type, x.workspace, batch.device_bytes, host,
                   batch.host_bytes, x.at<int>(2), count);
  });
}

void add_householder_qr(Recipe& recipe, const View& a, const View& factors, const View& status) {
  Batch batch(recipe, a);
  WEFT_CUDA_CALL(cusolverDnXgeqrf_bufferSize, batch.handles.solver, batch.handles.parameters, batch.rows,
                 batch.columns, batch.type, nullptr, batch.rows, batch.type, nullptr, batch.type,
                 &batch.device_bytes, &batch.host_bytes);
  add_calls(recipe, batch, 1, {a, factors, status}, [batch](const Call& x, void* host, int /*count*/) {
    WEFT_CUDA_CALL(cusolverDnXgeqrf, batch.handles.solver, batch.handles.parameters, batch.rows,
                   batch.columns, batch.type, x.at(0), batch.rows, batch.type, x.at(1), batch.type,
                   x.workspace, batch.device_bytes, host, batch.host_bytes, x.at<int>(2));
  });
}

void add_q_from_reflections(Recipe& recipe, const View& a, const View& factors, const View& status) {
  Batch batch(recipe, a);
  const int m = batch.rows;
  const int k = std::min(m, batch.columns);
  with_float_type(a.dtype, [&]<class T>() {
    int work = 0;
    WEFT_TYPED_CALL(cusolverDn, orgqr_bufferSize, batch.handles.solver, m, k, k, nullptr, m, nullptr, &work)
    batch.device_bytes = work * sizeof(T);
    add_calls(recipe, batch, 1, {a, factors, status}, [=](const Call& x, void* /*host*/, int /*count*/) {
      WEFT_TYPED_CALL(cusolverDn, orgqr, batch.handles.solver, m, k, k, x.at<T>(0), m, x.at<T>(1),
                      reinterpret_cast<T*>(x.workspace), work, x.at<int>(2))
    });
  });
}

void add_svd(Recipe& recipe, const View& a, const View& u, const View& values, const View& v,
             const View& status) {
  constexpr int kEconomy = 1;
  Batch batch(recipe, a);
  const int m = batch.rows;
  const int n = batch.columns;
  with_float_type(a.dtype, [&]<class T>() {
    int work = 0;
    WEFT_TYPED_CALL(cusolverDn, gesvdj_bufferSize, batch.handles.solver, CUSOLVER_EIG_MODE_VECTOR, kEconomy,
                    m, n, nullptr, m, nullptr, nullptr, m, nullptr, n, &work, batch.handles.jacobi)
    batch.device_bytes = work * sizeof(T);
    add_calls(recipe, batch, 1, {a, values, u, v, status}, [=](const Call& x, void* /*host*/, int /*count*/) {
      WEFT_TYPED_CALL(cusolverDn, gesvdj, batch.handles.solver, CUSOLVER_EIG_MODE_VECTOR, kEconomy, m, n,
                      x.at<T>(0), m, x.at<T>(1), x.at<T>(2), m, x.at<T>(3), n,
                      reinterpret_cast<T*>(x.workspace), work, x.at<int>(4), batch.handles.jacobi)
    });
  });
}

void add_cholesky(Recipe& recipe, const View& a, const View& status) {
  const Batch batch(recipe, a);
  with_float_type(a.dtype, [&]<class T>() {
    add_calls(recipe, batch, batch.count, {list_of(recipe, a), status},
              [batch](const Call& x, void* /*host*/, int count) {
                WEFT_TYPED_CALL(cusolverDn, potrfBatched, batch.handles.solver, CUBLAS_FILL_MODE_LOWER,
                                batch.rows, x.at<T*>(0), batch.rows, x.at<int>(1), count)
              });
  });
}

void add_solve(Recipe& recipe, const View& a, const View& b, const View& status) {
  constexpr int kLargestBatched = 128;  // a larger matrix can keep the GPU busy alone
  Batch batch(recipe, a);
  const int n = batch.rows;
  if (n <= kLargestBatched) return add_batched_solve(recipe, a, b, status);
  WEFT_CUDA_CALL(cusolverDnXgetrf_bufferSize, batch.handles.solver, batch.handles.parameters, n, n,
                 batch.type, nullptr, n, batch.type, &batch.device_bytes, &batch.host_bytes);
  const View pivots = recipe.scratch({{batch.count, n}, DType::i64});
  add_calls(recipe, batch, 1, {a, b, pivots, status, recipe.scratch(status.type())},
            [batch, n, sides = b.shape[1]](const Call& x, void* host, int /*count*/) {
              const auto [solver, parameters] = std::pair(batch.handles.solver, batch.handles.parameters);
              WEFT_CUDA_CALL(cusolverDnXgetrf, solver, parameters, n, n, batch.type, x.at(0), n,
                             x.at<int64_t>(2), batch.type, x.workspace, batch.device_bytes, host,
                             batch.host_bytes, x.at<int>(3));
              WEFT_CUDA_CALL(cusolverDnXgetrs, solver, parameters, CUBLAS_OP_N, n, sides, batch.type, x.at(0),
                             n, x.at<int64_t>(2), batch.type, x.at(1), n, x.at<int>(4));
            });
}

void add_triangular_solve(Recipe& recipe, const View& a, const View& b, TriangleAttrs triangle) {
  const Batch batch(recipe, b);
  with_float_type(a.dtype, [&]<class T>() {
    add_calls(recipe, batch, batch.count, {list_of(recipe, a), list_of(recipe, b)},
              [batch, triangle](const Call& x, void* /*host*/, int count) {
                const T one = 1;
                WEFT_TYPED_CALL(cublas, trsmBatched, batch.handles.blas, CUBLAS_SIDE_LEFT,
                                triangle.lower ? CUBLAS_FILL_MODE_LOWER : CUBLAS_FILL_MODE_UPPER, CUBLAS_OP_N,
                                triangle.unit_diagonal ? CUBLAS_DIAG_UNIT : CUBLAS_DIAG_NON_UNIT, batch.rows,
                                batch.columns, &one, x.at<T*>(0), batch.rows, x.at<T*>(1), batch.rows, count)
              });
  });
}

}  // namespace weft::detail::cuda
