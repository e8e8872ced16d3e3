#pragma once

#include <weft/core/backend.h>
#include <weft/graph/compiler/program.h>

#include <span>

namespace weft::detail {

/// Moves each loop that writes a large variable up to where its inputs are ready and the old value has been
/// read.
///
/// An optimizer traces its updates after the whole backward pass. Moved up, each finds its gradient and its
/// weight in cache, and the next gradient takes that one's memory. A rule that needs all the gradients, such
/// as clipping by their norm, holds them all back. So do collectives, whose results are better awaited late.
void update_early(Program& program, std::span<const Donation> donations);

}  // namespace weft::detail
