#include <weft/backends/cuda/launch.h>
#include <weft/backends/cuda/memory_pool.h>
#include <weft/backends/cuda/vendor.h>

#include <algorithm>
#include <bit>

namespace weft::detail::cuda {
namespace {

constexpr int64_t kMiB = int64_t{1} << 20;

/// Sizes are rounded up so that near ones share blocks: by at most an eighth, and at most 32 MiB.
int64_t block_size(int64_t bytes) {
  const auto eighth = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(bytes)) / 8);
  const int64_t step = std::clamp(eighth, kAllocationAlignment, 32 * kMiB);
  return std::max(divide_up(bytes, step), int64_t{1}) * step;
}

std::string in_mib(int64_t bytes) { return concat(divide_up(bytes, kMiB), " MiB"); }

}  // namespace

class MemoryPool::Block final : public Buffer {
 public:
  Block(MemoryPool& pool, void* data, int64_t bytes) : pool_(pool), data_(data), bytes_(bytes) {}
  ~Block() override {
    const std::scoped_lock lock(pool_.mutex_);
    pool_.idle_[bytes_].push_back(data_);
    pool_.idle_bytes_ += bytes_;
  }

  void* data() const override { return data_; }

 private:
  MemoryPool& pool_;
  void* data_;
  int64_t bytes_;
};

std::shared_ptr<Buffer> MemoryPool::allocate(int64_t bytes) {
  const int64_t size = bytes > gpu_.memory_bytes() ? bytes : block_size(bytes);
  void* data = take_idle(size);
  return std::make_shared<Block>(*this, data != nullptr ? data : take_new(size), size);
}

void* MemoryPool::take_idle(int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  const auto found = idle_.find(bytes);
  if (found == idle_.end() || found->second.empty()) return nullptr;
  void* data = found->second.back();
  found->second.pop_back();
  idle_bytes_ -= bytes;
  return data;
}

void* MemoryPool::take_new(int64_t bytes) {
  const auto locked = gpu_.lock();
  const std::scoped_lock lock(mutex_);
  // The libraries and other processes allocate too, and cannot ask for what lies idle here.
  if (idle_bytes_ > gpu_.memory_bytes() / 4) free_idle();

  void* data = nullptr;
  const auto succeeds = [&] {
    const cudaError_t status = vendor().cudaMalloc(&data, bytes);
    if (status != cudaErrorMemoryAllocation) check(status, "cudaMalloc");
    vendor().cudaGetLastError();
    return status == cudaSuccess;
  };
  if (!succeeds()) {
    free_idle();
    if (!succeeds()) {
      size_t available = 0;
      size_t total = 0;
      WEFT_CUDA_CALL(cudaMemGetInfo, &available, &total);
      fail("cuda: out of memory on ", Device::cuda(gpu_.index()), " (", gpu_.name(), "): asked for ", bytes,
           " bytes (", in_mib(bytes), "), but ", in_mib(static_cast<int64_t>(available)), " of ",
           in_mib(static_cast<int64_t>(total)), " are free and this process's tensors and arenas hold ",
           in_mib(held_bytes_), "; use a smaller batch, or remat");
    }
  }
  held_bytes_ += bytes;
  return data;
}

void MemoryPool::free_idle() {
  gpu_.synchronize();  // queued work may still use them
  for (auto& [bytes, blocks] : idle_) {
    for (; !blocks.empty(); blocks.pop_back()) {
      WEFT_CUDA_CALL(cudaFree, blocks.back());
      idle_bytes_ -= bytes;
      held_bytes_ -= bytes;
    }
  }
  idle_.clear();
}

}  // namespace weft::detail::cuda
