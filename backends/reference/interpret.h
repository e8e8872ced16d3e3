#pragma once

#include <weft/backends/reference/array.h>
#include <weft/core/ir/graph.h>

#include <vector>

namespace weft::detail::reference {

/// Runs a graph that has no composites, node by node, keeping each value until its last use.
std::vector<Array> interpret(const Graph& graph, std::vector<Array> inputs);

}  // namespace weft::detail::reference
