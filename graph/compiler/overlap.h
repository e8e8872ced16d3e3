#pragma once

#include <weft/core/communicator.h>
#include <weft/graph/compiler/program.h>

namespace weft::detail {

/// Makes each collective two steps, so that other work can go on between them: its own, which starts it as
/// soon as its input can be ready, and an `await` just before its result is first read.
///
/// Collectives start in the order that they were traced, which is all that ranks with different programs have
/// in common. One whose input nothing else reads, and has the type of its output, works in place.
void overlap_collectives(Program& program);

/// Whether the step starts a collective or awaits one.
bool is_collective(const Step& step);
Collective collective_of(const Step& step);

}  // namespace weft::detail
