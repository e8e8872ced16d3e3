#pragma once

#include <weft/core/backend.h>

namespace weft::detail {

/// What `Traced`, `Lowered` and `Compiled` hold.
struct Stage {
  Device device;
  CompileOptions options;
  Closure closure;
  std::shared_ptr<const Executable> executable;  // null until it is compiled

  /// See `Compiled`.
  int64_t peak_bytes() const;
};

}  // namespace weft::detail
