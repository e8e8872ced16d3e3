#pragma once

#include <cstdint>

namespace weft::detail::cpu {

/// A dense f32 [count, width] array whose rows are processed independently.
///
/// The kernels that take one give the same bits at any thread count. An output of this shape may be the
/// same memory as an input of this shape.
struct Rows {
  int64_t count = 0;
  int64_t width = 0;
};

}  // namespace weft::detail::cpu
