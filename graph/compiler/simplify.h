#pragma once

#include <weft/core/ir/graph.h>

// Passes from graph to graph. They keep every input, used or not.
namespace weft::detail {

/// The chosen nodes as a graph of their own. All that they use must be among `inputs` or made by one of them.
Graph extract(const Graph& graph, std::span<const ValueId> inputs, const std::vector<bool>& is_chosen,
              std::span<const ValueId> outputs);

/// Drops the nodes that have no effect and that no output depends on.
Graph remove_dead_code(Graph graph);

/// Drops prints and checks for NaN, in subgraphs too, for a graph that repeats work which has already had
/// them.
Graph remove_effects(const Graph& graph);

/// To differentiate a call or a scan, its body is applied again with more outputs, the values that the
/// backward pass needs. This lets that later node take the place of the first, so that the body runs once.
Graph merge_extensions(const Graph& graph);

/// Merges extensions, computes equal nodes once, drops the markers that only gradients needed, joins chains
/// of reshapes, and removes dead code, in subgraphs too.
Graph simplify(const Graph& graph);

}  // namespace weft::detail
