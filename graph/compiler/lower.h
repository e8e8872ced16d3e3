#pragma once

#include <weft/core/function_ref.h>
#include <weft/core/ir/graph.h>

namespace weft::detail {

/// Whether a back end runs this composite as it is.
using Claims = FunctionRef<bool(const OpDef& op, TypeSpan inputs)>;

/// Replaces every composite that is not claimed with its definition, in subgraphs too.
/// The numbers in those definitions become captures, on `device`.
Closure lower(const Graph& graph, Device device, Claims claims);

}  // namespace weft::detail
