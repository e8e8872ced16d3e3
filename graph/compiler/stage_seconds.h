#pragma once

namespace weft {

/// The time spent in each stage of compiling. No second is counted twice.
struct StageSeconds {
  /// Running the function's body, gradients included.
  double trace = 0;
  /// Dropping repeated and unused ops.
  double simplify = 0;
  /// Expanding the composites that the back end has no kernel for.
  double lower = 0;
  /// Joining ops into loops.
  double fuse = 0;
  /// Planning memory.
  double plan = 0;
  /// Choosing and generating kernels.
  double prepare = 0;
};

}  // namespace weft
