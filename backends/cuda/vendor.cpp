#include <weft/backends/cuda/vendor.h>
#include <weft/core/error.h>

#include <dlfcn.h>

#include <array>

namespace weft::detail::cuda {

Vendor& vendor() {
  static Vendor table;
  return table;
}

void load_nccl(Vendor& table) {
  if (table.ncclGetErrorString != nullptr) return;
  void* library = dlopen("libnccl.so.2", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): each thread has its own message
    fail("cuda: collectives need NCCL: ", dlerror(), "; install it and put it on the library path");
  }
  const auto find = [&]<class Function>(const char* name, Function*& entry) {
    entry = reinterpret_cast<Function*>(dlsym(library, name));
    if (entry == nullptr) fail("cuda: this NCCL lacks ", name, "; install version 2.10 or later");
  };
#define WEFT_FIND(name) find(#name, table.name);
  WEFT_NCCL_CALLS(WEFT_FIND)
  WEFT_FIND(ncclGetErrorString)
#undef WEFT_FIND
}

void check(cudaError_t status, std::string_view call) {
  if (status == cudaSuccess) return;
  vendor().cudaGetLastError();  // or the next library to ask would take it for its own
  fail("cuda: ", call, " failed: ", cudaGetErrorString(status), " (", cudaGetErrorName(status), ')');
}

void check(nvrtcResult status, std::string_view call) {
  if (status != NVRTC_SUCCESS) fail("cuda: ", call, " failed: ", nvrtcGetErrorString(status));
}

void check(cublasStatus_t status, std::string_view call) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  fail("cuda: ", call, " failed: ", cublasLtGetStatusString(status), " (", cublasLtGetStatusName(status),
       ')');
}

void check(cusolverStatus_t status, std::string_view call) {
  if (status != CUSOLVER_STATUS_SUCCESS)
    fail("cuda: ", call, " failed with cusolverStatus_t ", static_cast<int>(status));
}

void check(cudnnStatus_t status, std::string_view call) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  std::array<char, 1024> reason{};
  cudnnGetLastErrorString(reason.data(), reason.size());
  fail("cuda: ", call, " failed: ", cudnnGetErrorString(status), reason[0] != 0 ? ": " : "", reason.data());
}

void check(nccl::Result status, std::string_view call) {
  if (status == nccl::Result::success) return;
  fail("cuda: ", call, " failed: ", vendor().ncclGetErrorString(status),
       "; each rank needs a GPU of its own, and NCCL_DEBUG=WARN makes NCCL say more");
}

}  // namespace weft::detail::cuda
