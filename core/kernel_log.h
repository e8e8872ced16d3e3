#pragma once

#include <weft/core/function_ref.h>

#include <cstdint>
#include <string>

namespace weft::detail {

/// What a profile says of a kernel, apart from its time.
struct KernelInfo {
  std::string name;
  /// Such as "f32[8, 4], f32[4, 2]".
  std::string shapes;
  /// Arithmetic operations in one launch; 0 if they are not counted.
  int64_t flops = 0;
};

/// While it lives, back ends pass each kernel that this thread launches through it.
class KernelLog {
 public:
  KernelLog(const KernelLog&) = delete;
  KernelLog& operator=(const KernelLog&) = delete;

  /// Null unless this thread is being profiled. An executable asks once per run.
  static KernelLog* current();

  /// Calls both. `launch` returns only when the kernel has finished, and may record the kernels nested in it.
  virtual void record(FunctionRef<void()> launch, FunctionRef<KernelInfo()> describe) = 0;

 protected:
  KernelLog();
  ~KernelLog();
};

}  // namespace weft::detail
