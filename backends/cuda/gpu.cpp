#include <weft/backends/cuda/gpu.h>
#include <weft/backends/cuda/vendor.h>

namespace weft::detail::cuda {

Gpu::Gpu(int index) : index_(index) {
  const auto locked = lock();
  cudaDeviceProp properties{};
  WEFT_CUDA_CALL(cudaGetDeviceProperties, &properties, index);
  name_ = properties.name;
  architecture_ = 10 * properties.major + properties.minor;
  multiprocessors_ = properties.multiProcessorCount;
  memory_bytes_ = static_cast<int64_t>(properties.totalGlobalMem);
  WEFT_CUDA_CALL(cudaStreamCreateWithFlags, &stream_, cudaStreamNonBlocking);
}

std::unique_lock<std::recursive_mutex> Gpu::lock() {
  std::unique_lock locked(mutex_);
  WEFT_CUDA_CALL(cudaSetDevice, index_);
  return locked;
}

void Gpu::synchronize() {
  const auto locked = lock();
  WEFT_CUDA_CALL(cudaStreamSynchronize, stream_);
}

}  // namespace weft::detail::cuda
