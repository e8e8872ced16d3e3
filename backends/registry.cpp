#include <weft/backends/cpu/backend.h>
#include <weft/backends/reference/backend.h>
#include <weft/backends/registry.h>

#include <array>
#include <atomic>

namespace weft::detail {
namespace {

std::atomic<Backend*>& slot_for(Device::Kind kind) {
  static std::array<std::atomic<Backend*>, 3> slots{&cpu::backend(), &reference::backend(), nullptr};
  return slots.at(static_cast<size_t>(kind));
}

}  // namespace

Backend* register_backend(Device::Kind kind, Backend* backend) { return slot_for(kind).exchange(backend); }

Backend& backend_of(Device device) {
  Backend* backend = slot_for(device.kind());
  if (backend == nullptr)
    fail("device: this build of Weft has no back end for ", device, "; use Device::cpu()");
  return *backend;
}

}  // namespace weft::detail
