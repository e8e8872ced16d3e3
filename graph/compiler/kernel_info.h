#pragma once

#include <weft/core/ir/graph.h>
#include <weft/core/kernel_log.h>
#include <weft/graph/compiler/program.h>

namespace weft::detail {

/// A loop is named by its ops, such as "multiply+exp+reduce_sum", and each counts once per element.
KernelInfo info_of(const Step& step);

/// For a back end that runs a graph node by node.
KernelInfo info_of(const Graph& graph, const Node& node);

}  // namespace weft::detail
