#pragma once

#include <weft/core/ir/graph.h>

// Both keep every input, used or not.
namespace weft::detail {

/// Drops the nodes that no output depends on.
Graph remove_dead_code(const Graph& graph);

/// Computes equal nodes once, drops the markers that only gradients needed, joins chains of reshapes, and
/// removes dead code, in subgraphs too.
Graph simplify(const Graph& graph);

}  // namespace weft::detail
