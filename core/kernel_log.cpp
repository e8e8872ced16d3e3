#include <weft/core/error.h>
#include <weft/core/kernel_log.h>

namespace weft::detail {
namespace {
thread_local KernelLog* active = nullptr;
}

KernelLog::KernelLog() {
  if (active != nullptr) fail("profile: this thread is already being profiled; keep one of the two calls");
  active = this;
}

KernelLog::~KernelLog() { active = nullptr; }

KernelLog* KernelLog::current() { return active; }

}  // namespace weft::detail
