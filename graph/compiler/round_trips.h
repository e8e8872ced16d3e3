#pragma once

#include <weft/core/ir/graph.h>

namespace weft::detail {

/// Where a 16-bit float is cast to f32 and back with only views between, takes those views of the original
/// instead. `autocast` makes such trips from one product to the next. It leaves dead code behind, and does
/// not look into subgraphs.
Graph cancel_round_trips(Graph graph);

}  // namespace weft::detail
