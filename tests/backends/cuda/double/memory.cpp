#include "backends/cuda/double/memory.h"

#include <weft/core/communicator.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <new>
#include <utility>

#include "backends/cuda/double/parts.h"
#include "backends/cuda/double/rules.h"
#include "backends/cuda/double/stream.h"

namespace weft::test::gpu {
namespace {

constexpr std::align_val_t kAlignment{256};

class Allocations {
 public:
  void* add(int64_t bytes) {
    void* const address = operator new(bytes, kAlignment);
    std::fill_n(static_cast<std::byte*>(address), bytes, kGarbage);
    sizes_[reinterpret_cast<intptr_t>(address)] = bytes;
    total_ += bytes;
    return address;
  }

  void remove(void* address) {
    const auto allocation = sizes_.extract(reinterpret_cast<intptr_t>(address));
    require(!allocation.empty(), "the address does not start a live allocation");
    total_ -= allocation.mapped();
    operator delete(address, kAlignment);
  }

  int64_t bytes_from(const void* address) const {
    const auto number = reinterpret_cast<intptr_t>(address);
    const auto found = sizes_.lower_bound(number);
    return found == sizes_.end() ? 0 : std::max<int64_t>(found->first + found->second - number, 0);
  }

  int64_t total() const { return total_; }

 private:
  std::map<intptr_t, int64_t, std::greater<>> sizes_;
  int64_t total_ = 0;
};

struct Memory {
  Allocations device;
  Allocations pinned;
  int64_t capacity = int64_t{80} << 30;
};

Memory& memory = lasting<Memory>();
thread_local int chosen_device = 0;

int device_count() { return detail::job_position().local_size; }
bool exists(int device) { return device >= 0 && device < device_count(); }

/// CUDA takes pageable memory too, but then the host waits.
void require_pinned(std::string_view what, const void* address, int64_t bytes) {
  require(memory.pinned.bytes_from(address) >= bytes, what, " is not ", bytes, " bytes of pinned memory");
}

cudaError_t copy(void* to, const void* from, size_t size, cudaMemcpyKind kind, cudaStream_t stream) {
  require(
      kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice,
      "the copy does not say where the device is");
  const auto bytes = static_cast<int64_t>(size);
  enqueue(stream, "cudaMemcpyAsync", [=] {
    if (bytes == 0) return;
    kind == cudaMemcpyHostToDevice ? require_pinned("src", from, bytes) : require_device("src", from, bytes);
    kind == cudaMemcpyDeviceToHost ? require_pinned("dst", to, bytes) : require_device("dst", to, bytes);
    require(!overlap(from, bytes, to, bytes), "src and dst overlap");
    std::memcpy(to, from, size);
  });
  return cudaSuccess;
}

}  // namespace

int64_t device_bytes_from(const void* address) { return memory.device.bytes_from(address); }

void require_device(std::string_view what, const void* address, int64_t bytes, int64_t alignment) {
  const int64_t available = device_bytes_from(address);
  require(available > 0 || bytes == 0, what, " is not in device memory");
  require(available >= bytes, what, " needs ", bytes, " bytes, but its allocation ends after ", available);
  require(reinterpret_cast<intptr_t>(address) % alignment == 0, what, " is not aligned to ", alignment,
          " bytes");
}

void use_workspace(void* address, int64_t bytes, int64_t alignment) {
  if (bytes == 0) return;
  require_device("the workspace", address, bytes, alignment);
  std::fill_n(static_cast<std::byte*>(address), bytes, kGarbage);
}

void require_host(std::string_view what, const void* address) {
  require(address != nullptr && device_bytes_from(address) == 0, what, " is not in host memory");
}

bool overlap(const void* a, int64_t a_bytes, const void* b, int64_t b_bytes) {
  const int64_t distance = reinterpret_cast<intptr_t>(b) - reinterpret_cast<intptr_t>(a);
  return std::max<int64_t>(0, distance) < std::min(a_bytes, distance + b_bytes);
}

int current_device() { return chosen_device; }

int64_t allocated_bytes() { return memory.device.total(); }

int64_t set_memory_bytes(int64_t bytes) { return std::exchange(memory.capacity, bytes); }

void add_devices(Vendor& table) {
  table.cudaGetDeviceCount = [](int* count) {
    *count = device_count();
    return cudaSuccess;
  };
  table.cudaSetDevice = [](int device) {
    if (!exists(device)) return cudaErrorInvalidDevice;
    chosen_device = device;
    return cudaSuccess;
  };
  table.cudaGetDeviceProperties = [](cudaDeviceProp* properties, int device) {
    *properties = {.name = "a double of an H100"};
    properties->totalGlobalMem = memory.capacity;
    properties->major = 9;
    properties->multiProcessorCount = 132;
    return exists(device) ? cudaSuccess : cudaErrorInvalidDevice;
  };
}

void add_memory(Vendor& table) {
  table.cudaMemGetInfo = [](size_t* available, size_t* total) {
    *available = std::max<int64_t>(memory.capacity - allocated_bytes(), 0);
    *total = memory.capacity;
    return cudaSuccess;
  };
  table.cudaMalloc = [](void** address, size_t bytes) {
    require_no_capture();
    if (std::cmp_greater(bytes, memory.capacity - allocated_bytes())) return cudaErrorMemoryAllocation;
    *address = bytes == 0 ? nullptr : memory.device.add(static_cast<int64_t>(bytes));
    return cudaSuccess;
  };
  // It does not wait for queued work, as the real one only may.
  table.cudaFree = [](void* address) {
    require_no_capture();
    if (address != nullptr) memory.device.remove(address);
    return cudaSuccess;
  };
  table.cudaHostAlloc = [](void** address, size_t bytes, unsigned /*flags*/) {
    require_no_capture();
    *address = memory.pinned.add(static_cast<int64_t>(bytes));
    return cudaSuccess;
  };
  table.cudaMemcpyAsync = copy;
  table.cudaMemsetAsync = [](void* address, int value, size_t bytes, cudaStream_t stream) {
    enqueue(stream, "cudaMemsetAsync", [=] {
      require_device("devPtr", address, static_cast<int64_t>(bytes));
      std::memset(address, value, bytes);
    });
    return cudaSuccess;
  };
}

}  // namespace weft::test::gpu
