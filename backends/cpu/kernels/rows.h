#pragma once

#include <weft/backends/cpu/kernels/blocks.h>

#include <cstdint>

namespace weft::detail::cpu {

/// A dense f32 [count, width] array whose rows are processed independently.
///
/// The kernels that take one give the same bits at any thread count. An output of this shape may be the
/// same memory as an input of this shape.
struct Rows {
  int64_t count = 0;
  int64_t width = 0;

  /// How many rows are worth handing to another thread.
  int64_t per_task() const {
    constexpr int64_t kWorkPerElement = 32;
    constexpr int64_t kRowOverhead = 64;  // a row's final sums cost as much as this many elements
    return items_per_task(count, kWorkPerElement * (width + kRowOverhead));
  }
};

}  // namespace weft::detail::cpu
