#include <weft/core/backend.h>
#include <weft/core/device.h>

#include <ostream>
#include <utility>

namespace weft {
namespace {
thread_local Device current_default = Device::cpu();
}

std::string to_string(Device device) {
  switch (device.kind()) {
    case Device::Kind::cpu: return "cpu";
    case Device::Kind::reference: return "reference";
    case Device::Kind::cuda: break;
  }
  return detail::concat("cuda:", device.index());
}

std::ostream& operator<<(std::ostream& stream, Device device) { return stream << to_string(device); }

Device default_device() { return current_default; }

DeviceScope::DeviceScope(Device device) : previous_(std::exchange(current_default, device)) {}

DeviceScope::~DeviceScope() { current_default = previous_; }

int thread_count() { return detail::backend_of(Device::cpu()).thread_count(); }

void set_thread_count(int count) { detail::backend_of(Device::cpu()).set_thread_count(count); }

}  // namespace weft
