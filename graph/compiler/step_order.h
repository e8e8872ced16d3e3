#pragma once

#include <weft/core/function_ref.h>
#include <weft/graph/compiler/program.h>

#include <span>
#include <vector>

namespace weft::detail {

/// A position in a program's list of steps.
using StepId = int32_t;
inline constexpr StepId kNoStep = -1;

/// Which steps of a program must come before which: a buffer's writers before its readers and in their own
/// order, and likewise effects.
class StepOrder {
 public:
  StepOrder(const Program& program, FunctionRef<bool(const Step&)> is_movable);

  /// Keeps `step` after `earlier`, which precedes it or is `kNoStep`.
  void keep_after(StepId step, StepId earlier);

  /// An order in which each of `wanted` has moved up to the last fixed step that it depends on, and has taken
  /// with it the movable ones in between. All other steps keep their order, and with it the memory that they
  /// need.
  std::vector<StepId> hoisting(std::vector<StepId> wanted) const;

 private:
  std::vector<SmallVector<StepId, 8>> dependencies_;
  std::vector<bool> is_movable_;
};

}  // namespace weft::detail
