#include <weft/backends/cpu/backend.h>
#include <weft/backends/cuda/backend.h>
#include <weft/backends/reference/backend.h>
#include <weft/backends/registry.h>
#include <weft/core/plugin.h>

#include <array>
#include <atomic>

namespace weft::detail {
namespace {

std::atomic<Backend*>& slot_for(Device::Kind kind) {
  static std::array<std::atomic<Backend*>, 3> slots{&cpu::backend(), &reference::backend(), nullptr};
  return slots.at(static_cast<size_t>(kind));
}

decltype(&weft_cuda_backend) load_cuda(Device device) {
  const Plugin plugin = load_plugin("libweft_cuda.so", "weft_cuda_backend");
  if (!plugin.exists) {
    fail("device: ", device, " is not available: this build of Weft has no CUDA back end (", plugin.path,
         "); install the CUDA toolkit and cuDNN and build again, or use the CPU");
  }
  if (plugin.entry == nullptr) {
    fail("device: ", device, " is not available: ", plugin.error,
         "; install the CUDA libraries and put them on the library path, or use the CPU");
  }
  return reinterpret_cast<decltype(&weft_cuda_backend)>(plugin.entry);
}

}  // namespace

Backend* register_backend(Device::Kind kind, Backend* backend) { return slot_for(kind).exchange(backend); }

Backend& backend_of(Device device) {
  if (Backend* backend = slot_for(device.kind())) return *backend;
  static const auto cuda_backend = load_cuda(device);
  return *cuda_backend(device.index());
}

}  // namespace weft::detail
