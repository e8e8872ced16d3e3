#include <weft/core/error.h>
#include <weft/core/host_memory.h>
#include <weft/core/sanitizers.h>

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <functional>
#include <mutex>

namespace weft::detail {
namespace {

constexpr int64_t kAlignment = 64;
constexpr int64_t kHugePage = int64_t{2} << 20;
constexpr int64_t kSlackBytes = int64_t{64} << 20;

// Sizes are counted in cache lines and rounded up to eight steps per doubling, wasting at most an eighth
// of address space; pages that are never touched cost no memory.
constexpr int kStepBits = 3;
constexpr int kSteps = 1 << kStepBits;
constexpr int kClasses = 64 * kSteps;

int class_of(int64_t bytes) {
  const auto last_line = static_cast<uint64_t>(std::max<int64_t>(bytes - 1, 0) / kAlignment);
  const int shift = std::max(static_cast<int>(std::bit_width(last_line)) - kStepBits - 1, 0);
  return shift * kSteps + static_cast<int>(last_line >> shift);
}

int64_t bytes_of(int size_class) {
  const int shift = std::max(size_class / kSteps - 1, 0);
  return (int64_t{size_class - shift * kSteps + 1} << shift) * kAlignment;
}

/// By class, the first idle block. Each starts with the address of the next.
using FreeLists = std::array<void*, kClasses>;

void push(void*& list, void* block) { *static_cast<void**>(block) = std::exchange(list, block); }

void* pop(void*& list) { return list != nullptr ? std::exchange(list, *static_cast<void**>(list)) : nullptr; }

void* system_allocate(int64_t bytes) {
  if (bytes < kHugePage) return std::aligned_alloc(kAlignment, bytes);
  void* data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (data == MAP_FAILED) return nullptr;
  madvise(data, bytes, MADV_HUGEPAGE);  // only advice: the memory works without it
  return data;
}

void system_free(void* data, int64_t bytes) {
  if (bytes < kHugePage) {
    std::free(data);
  } else {
    munmap(data, bytes);
  }
}

/// Carves the first small blocks out of huge pages. A model of many small tensors otherwise spans more pages
/// than the processor remembers. They never go back to the system, so there is a limit to them.
class Nursery {
 public:
  /// Null if the block is too large, or all are in use.
  void* take(int size_class) {
    if (void* data = pop(free_lists_[size_class])) return data;
    const int64_t bytes = bytes_of(size_class);
    if (start_ == nullptr || bytes > kLargestBlock || used_ + bytes > kBytes) return nullptr;
    ++blocks_made_;
    return start_ + std::exchange(used_, used_ + bytes);
  }

  /// Returns false for a block from elsewhere.
  bool take_back(void* data, int size_class) {
    if (std::less<void*>{}(data, start_) || !std::less<void*>{}(data, start_ + used_)) return false;
    push(free_lists_[size_class], data);
    return true;
  }

  int64_t blocks_made() const { return blocks_made_; }

 private:
  static constexpr int64_t kBytes = int64_t{32} << 20;
  static constexpr int64_t kLargestBlock = int64_t{256} << 10;

  std::byte* start_ = static_cast<std::byte*>(system_allocate(kBytes));
  int64_t used_ = 0;
  int64_t blocks_made_ = 0;
  FreeLists free_lists_{};
};

class Pool {
 public:
  void* take(int size_class) {
    const int64_t bytes = bytes_of(size_class);
    const std::scoped_lock lock(mutex_);
    if (void* small = nursery_.take(size_class)) return small;
    void* data = reuse(size_class);
    if (data == nullptr) {
      shrink_to(std::max<int64_t>(peak_bytes_ - live_bytes_ - bytes, 0) + kSlackBytes);
      data = system_allocate(bytes);
      ++system_allocations_;
    }
    if (data == nullptr) {
      shrink_to(0);
      data = system_allocate(bytes);
    }
    if (data == nullptr) return nullptr;
    live_bytes_ += bytes;
    peak_bytes_ = std::max(peak_bytes_, live_bytes_);
    return data;
  }

  void give_back(void* data, int size_class) {
    const std::scoped_lock lock(mutex_);
    if (nursery_.take_back(data, size_class)) return;
    push(free_lists_[size_class], data);
    live_bytes_ -= bytes_of(size_class);
    idle_bytes_ += bytes_of(size_class);
  }

  int64_t system_allocations() {
    const std::scoped_lock lock(mutex_);
    return system_allocations_ + nursery_.blocks_made();
  }

 private:
  void* reuse(int size_class) {
    void* data = pop(free_lists_[size_class]);
    if (data != nullptr) idle_bytes_ -= bytes_of(size_class);
    return data;
  }

  void shrink_to(int64_t idle_limit) {
    for (int size_class = kClasses - 1; idle_bytes_ > idle_limit;) {
      if (void* data = reuse(size_class)) {
        system_free(data, bytes_of(size_class));
      } else {
        --size_class;
      }
    }
  }

  std::mutex mutex_;
  Nursery nursery_;
  FreeLists free_lists_{};
  int64_t live_bytes_ = 0;
  int64_t idle_bytes_ = 0;
  int64_t peak_bytes_ = 0;
  int64_t system_allocations_ = 0;
};

// Never destroyed: tensors in static storage may outlive any other object.
Pool& pool() {
  static Pool& instance = *new Pool;
  return instance;
}

/// In place of the pool under AddressSanitizer: rounded sizes would hide overruns from it, and reuse would
/// hide stale pointers.
void* allocate_exactly(int64_t bytes) {
  void* data = nullptr;
  return posix_memalign(&data, kAlignment, bytes) == 0 ? data : nullptr;
}

}  // namespace

HostBlock::HostBlock(int64_t bytes) : size_class_(class_of(bytes)) {
  data_ = kAddressSanitizer ? allocate_exactly(bytes) : pool().take(size_class_);
  if (data_ == nullptr) {
    fail("out of memory: the system refused ", bytes, " bytes (", bytes >> 20,
         " MiB); use a smaller batch or model, or release tensors that are no longer needed");
  }
}

HostBlock::~HostBlock() {
  if constexpr (kAddressSanitizer) {
    std::free(data_);
  } else if (data_ != nullptr) {
    pool().give_back(data_, size_class_);
  }
}

int64_t host_system_allocations() { return pool().system_allocations(); }

}  // namespace weft::detail
