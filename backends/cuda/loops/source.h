#pragma once

#include <weft/backends/cuda/loops/layout.h>

namespace weft::detail::cuda {

/// The CUDA C++ for a kernel on one kind of layout. It holds no size or stride but 0 and 1.
struct LoopSource {
  /// The kernel's last `totals` outputs are reduced. The layout is that of its other operands.
  LoopSource(const Kernel& kernel, size_t totals, const LoopLayout& layout);

  std::string code;
  /// The fields of its `Body` that follow the addresses of those operands.
  std::vector<int64_t> strides;
};

}  // namespace weft::detail::cuda
