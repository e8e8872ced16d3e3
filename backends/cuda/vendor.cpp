#include <weft/backends/cuda/vendor.h>
#include <weft/core/error.h>

#include <array>

namespace weft::detail::cuda {

Vendor& vendor() {
  static Vendor table;
  return table;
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

}  // namespace weft::detail::cuda
