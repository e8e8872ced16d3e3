#pragma once

#include <weft/graph/module/variable.h>

namespace weft {

/// A running total, such as a metric's, to which each rank of a data-parallel job adds its own part. The
/// whole is the sum over the ranks, which a checkpoint preserves when their number changes.
struct Tally : Variable {
  using Variable::Variable;
};

}  // namespace weft
