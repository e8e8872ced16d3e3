#include <weft/core/backend.h>
#include <weft/core/host_capacity.h>

#include <algorithm>

namespace weft::detail {

std::shared_ptr<Buffer> HostBackend::allocate(int64_t bytes) { return std::make_shared<HostBuffer>(bytes); }

void HostBackend::upload(const void* host, void* device, int64_t bytes) {
  std::copy_n(static_cast<const std::byte*>(host), bytes, static_cast<std::byte*>(device));
}

void HostBackend::download(const void* device, void* host, int64_t bytes) {
  std::copy_n(static_cast<const std::byte*>(device), bytes, static_cast<std::byte*>(host));
}

int64_t HostBackend::memory_bytes() const { return host_capacity(); }

}  // namespace weft::detail
