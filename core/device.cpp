#include <weft/core/backend.h>
#include <weft/core/device.h>

#include <atomic>
#include <charconv>
#include <cstdlib>
#include <mutex>
#include <ostream>
#include <utility>

namespace weft {
namespace {
thread_local Device current_default = Device::cpu();

std::mutex options_mutex;
CudaOptions current_cuda_options;
std::atomic<uint32_t> options_version = 0;
std::atomic<bool> thread_count_was_set = false;
}  // namespace

std::string to_string(Device device) {
  switch (device.kind()) {
    case Device::Kind::cpu: return "cpu";
    case Device::Kind::reference: return "reference";
    case Device::Kind::cuda: break;
  }
  return detail::concat("cuda:", device.index());
}

std::ostream& operator<<(std::ostream& stream, Device device) { return stream << to_string(device); }

Device parse_device(std::string_view name) {
  if (name == "cpu") return Device::cpu();
  if (name == "reference") return Device::reference();
  if (name == "cuda") return Device::cuda();
  if (constexpr std::string_view kPrefix = "cuda:"; name.starts_with(kPrefix)) {
    int index = -1;
    const auto [end, error] = std::from_chars(name.begin() + kPrefix.size(), name.end(), index);
    if (error == std::errc() && end == name.end() && index >= 0) return Device::cuda(index);
  }
  fail("device: \"", name, "\" names no device; use cpu, reference, cuda, or cuda:N for GPU number N");
}

bool is_available(Device device) {
  try {
    detail::backend_of(device);
    return true;
  } catch (const Error&) {
    return false;
  }
}

Device default_device() { return current_default; }

DeviceScope::DeviceScope(Device device) : previous_(std::exchange(current_default, device)) {}

DeviceScope::~DeviceScope() { current_default = previous_; }

void synchronize(Device device) { detail::backend_of(device).synchronize(); }

CudaOptions cuda_options() {
  const std::scoped_lock lock(options_mutex);
  return current_cuda_options;
}

void set_cuda_options(const CudaOptions& options) {
  if (options.workspace_bytes < 0)
    fail("set_cuda_options: workspace_bytes is ", options.workspace_bytes, ", but must be 0 or more");
  const std::scoped_lock lock(options_mutex);
  if (std::exchange(current_cuda_options, options) != options) ++options_version;
}

uint32_t detail::settings_version() { return options_version.load(std::memory_order_relaxed); }

int thread_count() { return detail::backend_of(Device::cpu()).thread_count(); }

void set_thread_count(int count) {
  detail::backend_of(Device::cpu()).set_thread_count(count);
  thread_count_was_set = true;
}

bool detail::is_thread_count_chosen() {
  const char* variable = std::getenv("WEFT_NUM_THREADS");
  return thread_count_was_set || (variable != nullptr && *variable != '\0');
}

}  // namespace weft
