#include <weft/backends/cuda/vendor.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "backends/cuda/double/compilers.h"
#include "backends/cuda/double/double.h"

// Linked with an example's own object file, this runs the example on the double.
namespace {

/// For sizes that the double would take hours over. Every result reads as zero.
void compute_nothing(weft::detail::cuda::Vendor& table) {
  table.cudaLaunchKernel = [](auto...) { return cudaSuccess; };
  table.cublasLtMatmul = [](auto...) { return CUBLAS_STATUS_SUCCESS; };
  table.cudnnBackendExecute = [](auto...) { return CUDNN_STATUS_SUCCESS; };
  table.cudaMemcpyAsync = [](void* to, const void* /*from*/, size_t bytes, cudaMemcpyKind kind,
                             auto /*stream*/) {
    if (kind == cudaMemcpyDeviceToHost) std::memset(to, 0, bytes);
    return cudaSuccess;
  };
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, bugprone-reserved-identifier): the linker's names
extern "C" int __real_main(int argc, char** argv);

extern "C" int __wrap_main(int argc, char** argv) {
  namespace gpu = weft::test::gpu;
  gpu::use_own_cache();
  gpu::install();
  if (std::getenv("WEFT_TEST_ONLY_COMPILE") != nullptr) compute_nothing(weft::detail::cuda::vendor());
  const int status = __real_main(argc, argv);
  const std::vector<gpu::KernelText> kernels = gpu::loaded_kernels();
  const std::string errors = gpu::nvrtc_errors(kernels);
  std::fprintf(stderr, "NVRTC was given %zu kernels\n%s", kernels.size(), errors.c_str());
  return errors.empty() ? status : 1;
}
// NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier)
