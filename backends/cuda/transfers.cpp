#include <weft/backends/cuda/launch.h>
#include <weft/backends/cuda/transfers.h>
#include <weft/backends/cuda/vendor.h>

#include <algorithm>
#include <array>

namespace weft::detail::cuda {
namespace {

constexpr int64_t kSlotBytes = int64_t{4} << 20;

/// Only pinned memory can be copied while the host goes on. This hands it out from a ring of slots, and waits
/// only when it comes round to one whose copies have not finished.
class PinnedRing {
 public:
  explicit PinnedRing(Gpu& gpu) : stream_(gpu.stream()) {
    void* memory = nullptr;
    WEFT_CUDA_CALL(cudaHostAlloc, &memory, slot_is_free_.size() * kSlotBytes, cudaHostAllocDefault);
    memory_ = static_cast<std::byte*>(memory);
    for (cudaEvent_t& event : slot_is_free_)
      WEFT_CUDA_CALL(cudaEventCreateWithFlags, &event, cudaEventDisableTiming);
  }

  /// At most a slot. Queue its copy before asking for more.
  std::byte* take(int64_t bytes) {
    if (used_ + bytes > kSlotBytes) {
      WEFT_CUDA_CALL(cudaEventRecord, slot_is_free_.at(slot_), stream_);
      slot_ = (slot_ + 1) % slot_is_free_.size();
      used_ = 0;
      WEFT_CUDA_CALL(cudaEventSynchronize, slot_is_free_.at(slot_));
    }
    return memory_ + slot_ * kSlotBytes + std::exchange(used_, used_ + aligned_size(bytes));
  }

 private:
  Stream stream_;
  std::byte* memory_ = nullptr;
  std::array<cudaEvent_t, 4> slot_is_free_{};
  size_t slot_ = 0;
  int64_t used_ = 0;
};

}  // namespace

void upload(Gpu& gpu, const void* host, void* device, int64_t bytes) {
  const auto locked = gpu.lock();
  for (int64_t done = 0; done < bytes; done += kSlotBytes) {
    const int64_t size = std::min(kSlotBytes, bytes - done);
    std::byte* pinned = gpu.service<PinnedRing>().take(size);
    std::copy_n(static_cast<const std::byte*>(host) + done, size, pinned);
    WEFT_CUDA_CALL(cudaMemcpyAsync, static_cast<std::byte*>(device) + done, pinned, size,
                   cudaMemcpyHostToDevice, gpu.stream());
  }
}

void download(Gpu& gpu, const void* device, void* host, int64_t bytes) {
  const auto locked = gpu.lock();
  for (int64_t done = 0; done < bytes; done += kSlotBytes) {
    const int64_t size = std::min(kSlotBytes, bytes - done);
    std::byte* pinned = gpu.service<PinnedRing>().take(size);
    WEFT_CUDA_CALL(cudaMemcpyAsync, pinned, static_cast<const std::byte*>(device) + done, size,
                   cudaMemcpyDeviceToHost, gpu.stream());
    gpu.synchronize();
    std::copy_n(pinned, size, static_cast<std::byte*>(host) + done);
  }
}

}  // namespace weft::detail::cuda
