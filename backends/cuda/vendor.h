#pragma once

#include <weft/backends/cuda/nccl.h>

#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <cudnn.h>
#include <cusolverDn.h>
#include <nvrtc.h>

#include <string_view>

// Every vendor's call that needs a GPU, or whose result only a GPU can use, goes through this table, so that
// tests can put a double in its place. Calls that merely fill in a descriptor are made directly.

// clang-format off
#define WEFT_CUDA_RUNTIME_CALLS(X)                                                                         \
  X(cudaGetDeviceCount) X(cudaGetDeviceProperties) X(cudaSetDevice) X(cudaGetLastError)                    \
  X(cudaMemGetInfo) X(cudaMalloc) X(cudaFree) X(cudaHostAlloc) X(cudaMemcpyAsync) X(cudaMemsetAsync)       \
  X(cudaStreamCreateWithFlags) X(cudaStreamSynchronize) X(cudaStreamWaitEvent)                             \
  X(cudaEventCreateWithFlags) X(cudaEventRecord) X(cudaEventSynchronize) X(cudaEventElapsedTime)           \
  X(cudaEventDestroy)                                                                                      \
  X(cudaLibraryLoadData) X(cudaLibraryGetKernel) X(cudaLaunchKernel)                                       \
  X(cudaStreamBeginCapture) X(cudaStreamEndCapture) X(cudaGraphInstantiate) X(cudaGraphLaunch)             \
  X(cudaGraphDestroy) X(cudaGraphExecDestroy)

#define WEFT_NVRTC_CALLS(X)                                                                                \
  X(nvrtcVersion) X(nvrtcCreateProgram) X(nvrtcCompileProgram) X(nvrtcGetProgramLogSize)                   \
  X(nvrtcGetProgramLog) X(nvrtcGetCUBINSize) X(nvrtcGetCUBIN) X(nvrtcDestroyProgram)

#define WEFT_CUBLAS_CALLS(X)                                                                               \
  X(cublasLtCreate) X(cublasLtMatmulAlgoGetHeuristic) X(cublasLtMatmul)                                    \
  X(cublasCreate_v2) X(cublasSetStream_v2)                                                                 \
  X(cublasSgetrfBatched) X(cublasDgetrfBatched) X(cublasSgetrsBatched) X(cublasDgetrsBatched)              \
  X(cublasStrsmBatched) X(cublasDtrsmBatched)

#define WEFT_CUSOLVER_CALLS(X)                                                                             \
  X(cusolverDnCreate) X(cusolverDnSetStream) X(cusolverDnCreateParams) X(cusolverDnCreateGesvdjInfo)       \
  X(cusolverDnXsyevBatched_bufferSize) X(cusolverDnXsyevBatched)                                           \
  X(cusolverDnXgeqrf_bufferSize) X(cusolverDnXgeqrf)                                                       \
  X(cusolverDnSorgqr_bufferSize) X(cusolverDnDorgqr_bufferSize) X(cusolverDnSorgqr) X(cusolverDnDorgqr)    \
  X(cusolverDnSgesvdj_bufferSize) X(cusolverDnDgesvdj_bufferSize) X(cusolverDnSgesvdj) X(cusolverDnDgesvdj) \
  X(cusolverDnSpotrfBatched) X(cusolverDnDpotrfBatched)                                                    \
  X(cusolverDnXgetrf_bufferSize) X(cusolverDnXgetrf) X(cusolverDnXgetrs)

#define WEFT_CUDNN_CALLS(X)                                                                                \
  X(cudnnCreate) X(cudnnSetStream) X(cudnnBackendCreateDescriptor) X(cudnnBackendDestroyDescriptor)        \
  X(cudnnBackendSetAttribute) X(cudnnBackendGetAttribute) X(cudnnBackendFinalize) X(cudnnBackendExecute)

#define WEFT_VENDOR_CALLS(X)                                                                               \
  WEFT_CUDA_RUNTIME_CALLS(X) WEFT_NVRTC_CALLS(X) WEFT_CUBLAS_CALLS(X) WEFT_CUSOLVER_CALLS(X)               \
  WEFT_CUDNN_CALLS(X)

#define WEFT_NCCL_CALLS(X)                                                                                 \
  X(ncclGetUniqueId) X(ncclCommInitRank)                                                                   \
  X(ncclAllReduce) X(ncclBroadcast) X(ncclAllGather) X(ncclReduceScatter)
// clang-format on

/// Calls a function in the table, and throws if it fails.
#define WEFT_CUDA_CALL(name, ...) \
  ::weft::detail::cuda::check(::weft::detail::cuda::vendor().name(__VA_ARGS__), #name)

namespace weft::detail::cuda {

struct Vendor {
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a field
#define WEFT_VENDOR_FIELD(name) decltype(&::name) name = &::name;
  WEFT_VENDOR_CALLS(WEFT_VENDOR_FIELD)  // NOLINT(readability-identifier-naming): the vendors' names
#undef WEFT_VENDOR_FIELD

// These are null until `load_nccl`.
// NOLINTBEGIN(bugprone-macro-parentheses, readability-identifier-naming): as above
#define WEFT_NCCL_FIELD(name) nccl::name* name = nullptr;
  WEFT_NCCL_CALLS(WEFT_NCCL_FIELD)
  WEFT_NCCL_FIELD(ncclGetErrorString)
#undef WEFT_NCCL_FIELD
  // NOLINTEND(bugprone-macro-parentheses, readability-identifier-naming)
};

/// Changed only by tests, before anything else uses the back end.
Vendor& vendor();

/// Fills in NCCL's entries, unless they have been. Throws if the library is missing or too old.
void load_nccl(Vendor& table);

/// Each throws an `Error` that names `call` and the vendor's reason, unless `status` is success.
void check(cudaError_t status, std::string_view call);
void check(nvrtcResult status, std::string_view call);
void check(cublasStatus_t status, std::string_view call);
void check(cusolverStatus_t status, std::string_view call);
void check(cudnnStatus_t status, std::string_view call);
void check(nccl::Result status, std::string_view call);

}  // namespace weft::detail::cuda
