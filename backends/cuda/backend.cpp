#include <weft/backends/cuda/backend.h>
#include <weft/backends/cuda/executable.h>
#include <weft/backends/cuda/launch.h>
#include <weft/backends/cuda/memory_pool.h>
#include <weft/backends/cuda/transfers.h>
#include <weft/backends/cuda/vendor.h>
#include <weft/graph/compiler/fuse.h>
#include <weft/graph/compiler/lower.h>
#include <weft/graph/compiler/simplify.h>

namespace weft::detail::cuda {
namespace {

class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(int index) : gpu_(index), pool_(gpu_) {}

  std::shared_ptr<Buffer> allocate(int64_t bytes) override { return pool_.allocate(bytes); }
  void upload(const void* host, void* device, int64_t bytes) override {
    cuda::upload(gpu_, host, device, bytes);
  }
  void download(const void* device, void* host, int64_t bytes) override {
    cuda::download(gpu_, device, host, bytes);
  }
  void synchronize() override { gpu_.synchronize(); }
  int64_t memory_bytes() const override { return gpu_.memory_bytes(); }

  Closure lower(const Graph& graph) override {
    return detail::lower(simplify(graph), Device::cuda(gpu_.index()), &claims);
  }

  std::shared_ptr<const Executable> compile(const Closure& lowered, const CompileOptions& options) override {
    Plan plan =
        plan_memory(fuse(lowered.graph, {.accepts = &accepts, .merge_loops = options.optimize}), options);
    return make_executable(gpu_, std::move(plan), lowered.captures);
  }

 private:
  Gpu gpu_;
  MemoryPool pool_;
};

void require_gpu(int index) {
  int count = 0;
  const cudaError_t status = vendor().cudaGetDeviceCount(&count);
  const std::string refusal = concat("device: ", Device::cuda(index), " is not available: ");
  if (status == cudaErrorInsufficientDriver || status == cudaErrorStubLibrary) {
    fail(refusal, "this machine has no NVIDIA driver, or one too old for CUDA ", CUDART_VERSION / 1000,
         "; install one, or use the CPU");
  }
  if (status == cudaErrorNoDevice)
    fail(refusal, "the NVIDIA driver sees no GPU; check CUDA_VISIBLE_DEVICES, or use the CPU");
  check(status, "cudaGetDeviceCount");
  if (index < 0 || index >= count) fail(refusal, "this process sees ", count, " GPU(s), numbered from 0");
}

}  // namespace
}  // namespace weft::detail::cuda

weft::detail::Backend* weft_cuda_backend(int index) {
  using namespace weft::detail;
  static std::mutex mutex;
  // Never destroyed: static tensors may outlive any other object.
  static auto& backends = *new std::map<int, cuda::CudaBackend>;
  const std::scoped_lock lock(mutex);
  if (!backends.contains(index)) cuda::require_gpu(index);
  return &backends.try_emplace(index, index).first->second;
}
