#pragma once

#include <weft/core/ir/graph.h>
#include <weft/graph/compiler/plan.h>

#include <string>

// Drawings in Graphviz's language. Each distinct body is drawn once, however often it is used.
namespace weft::detail {

std::string to_dot(const Graph& graph);

/// Steps and buffers, joined by the views that the steps read and write.
std::string to_dot(const Plan& plan);

}  // namespace weft::detail
