#include <weft/backends/cuda/cudnn/tuning.h>
#include <weft/core/backend.h>

#include <algorithm>
#include <cassert>
#include <limits>

namespace weft::detail::cuda::cudnn {

namespace {

constexpr int kTimedRuns = 3;
/// An engine that takes this many times as long as the best so far is not timed again.
constexpr float kHopelessRatio = 1.5F;
/// Repeated, it is an ordinary number in every floating-point type.
constexpr int kFiller = 0x3C;

class Event {
 public:
  /// Marks the end of what `stream` has been given so far.
  explicit Event(Stream stream) : Event() { WEFT_CUDA_CALL(cudaEventRecord, raw_, stream); }
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;
  ~Event() {
    [[maybe_unused]] const cudaError_t status = vendor().cudaEventDestroy(raw_);
    assert(status == cudaSuccess);
  }

  float milliseconds_since(const Event& start) const {
    float elapsed = 0;
    WEFT_CUDA_CALL(cudaEventSynchronize, raw_);
    WEFT_CUDA_CALL(cudaEventElapsedTime, &elapsed, start.raw_, raw_);
    return elapsed;
  }

 private:
  Event() { WEFT_CUDA_CALL(cudaEventCreateWithFlags, &raw_, cudaEventDefault); }

  cudaEvent_t raw_ = nullptr;
};

float milliseconds_of(const Launch& launch, const Call& call) {
  const Event start(call.stream);
  launch.queue(call);
  return Event(call.stream).milliseconds_since(start);
}

}  // namespace

const Plan& time_plans(const OperationGraph& graph, std::span<const Plan> plans) {
  const Gpu& gpu = graph.target().gpu;
  std::vector<std::shared_ptr<Buffer>> buffers;
  const auto allocate = [&](int64_t bytes) {
    return static_cast<std::byte*>(
        buffers.emplace_back(backend_of(Device::cuda(gpu.index())).allocate(bytes))->data());
  };

  std::vector<std::byte*> operands;
  for (const View& view : graph.operands()) {
    operands.push_back(allocate(view.type().bytes()));
    WEFT_CUDA_CALL(cudaMemsetAsync, operands.back(), kFiller, view.type().bytes(), gpu.stream());
  }
  const Call call{gpu.stream(), operands,
                  allocate(std::ranges::max(plans, {}, &Plan::workspace_bytes).workspace_bytes())};

  const Plan* fastest = &plans.front();
  float best = std::numeric_limits<float>::infinity();
  for (const Plan& plan : plans) {
    const Launch launch = plan.launch(graph);
    launch.queue(call);  // loads its kernels
    for (int run = 0; run < kTimedRuns; ++run) {
      const float time = milliseconds_of(launch, call);
      if (time < best) fastest = &plan;
      best = std::min(best, time);
      if (time > kHopelessRatio * best) break;
    }
  }
  return *fastest;
}

}  // namespace weft::detail::cuda::cudnn
