#pragma once

namespace weft {

/// The time spent in each stage of compiling. No second is counted twice.
struct StageSeconds {
  /// Running the function's body, gradients included.
  double trace = 0;
  double simplify = 0;
  double lower = 0;
  double fuse = 0;
  /// Planning memory.
  double plan = 0;
  /// Choosing and generating kernels.
  double prepare = 0;
};

namespace detail {

using StageField = double StageSeconds::*;

/// Counts its lifetime toward one stage, less the lifetimes of the timers that nest inside it on this thread.
class StageTimer {
 public:
  StageTimer(StageField stage, StageSeconds& totals) : StageTimer(stage, &totals) {}
  /// Adds to the totals of the timer that it nests in. Outside any, it does nothing.
  explicit StageTimer(StageField stage);
  StageTimer(const StageTimer&) = delete;
  StageTimer& operator=(const StageTimer&) = delete;
  ~StageTimer();

 private:
  StageTimer(StageField stage, StageSeconds* totals);

  StageField stage_;
  StageSeconds* totals_;
  StageTimer* outer_;
  double start_ = 0;
  double nested_ = 0;
};

}  // namespace detail
}  // namespace weft
