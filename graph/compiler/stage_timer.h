#pragma once

#include <weft/graph/compiler/stage_seconds.h>

namespace weft::detail {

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

}  // namespace weft::detail
