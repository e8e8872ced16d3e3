#pragma once

#include <algorithm>
#include <cstdint>

namespace weft::detail::cpu {

/// A dense f32 [count, width] array whose rows are processed independently.
///
/// The kernels that take one give the same bits at any thread count. An output of this shape may be the
/// same memory as an input of this shape.
struct Rows {
  int64_t count = 0;
  int64_t width = 0;

  /// How many rows take a few microseconds, and so are worth handing to another thread.
  int64_t per_task() const {
    constexpr int64_t kElements = 8192;
    constexpr int64_t kRowOverhead = 64;  // a row's final sums cost as much as this many elements
    return std::max<int64_t>(kElements / (width + kRowOverhead), 1);
  }
};

}  // namespace weft::detail::cpu
