#pragma once

#include <weft/backends/cuda/gpu.h>
#include <weft/core/buffer.h>

#include <unordered_map>
#include <vector>

namespace weft::detail::cuda {

/// Keeps released blocks for the next request of their size, as asking the driver waits for the device.
/// It must outlive its buffers.
class MemoryPool {
 public:
  explicit MemoryPool(Gpu& gpu) : gpu_(gpu) {}

  std::shared_ptr<Buffer> allocate(int64_t bytes);

 private:
  class Block;

  void* take_idle(int64_t bytes);
  void* take_new(int64_t bytes);
  void free_idle();

  Gpu& gpu_;
  std::mutex mutex_;  // taken after the GPU's lock, never before
  std::unordered_map<int64_t, std::vector<void*>> idle_;
  int64_t idle_bytes_ = 0;
  int64_t held_bytes_ = 0;  // idle or not
};

}  // namespace weft::detail::cuda
