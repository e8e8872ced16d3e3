#include <weft/core/clock.h>
#include <weft/graph/compiler/stage_timer.h>

#include <utility>

namespace weft::detail {
namespace {
thread_local StageTimer* innermost = nullptr;
}

StageTimer::StageTimer(StageField stage)
    : StageTimer(stage, innermost != nullptr ? innermost->totals_ : nullptr) {}

StageTimer::StageTimer(StageField stage, StageSeconds* totals)
    : stage_(stage), totals_(totals), outer_(std::exchange(innermost, this)) {
  if (totals_ != nullptr) start_ = steady_seconds();
}

StageTimer::~StageTimer() {
  innermost = outer_;
  if (totals_ == nullptr) return;
  const double elapsed = steady_seconds() - start_;
  totals_->*stage_ += elapsed - nested_;
  if (outer_ != nullptr) outer_->nested_ += elapsed;
}

}  // namespace weft::detail
