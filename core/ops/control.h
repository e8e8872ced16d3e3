#pragma once

#include <weft/core/function_ref.h>
#include <weft/core/ir/graph.h>

#include <vector>

// Ops that own subgraphs, applied to pure functions of flat lists of tensors. Each function is traced once,
// and whatever else it uses becomes a constant input of the op. The transforms add trees and variables on
// top.
namespace weft::detail {

using GraphFunction = FunctionRef<Tensors(TensorSpan inputs)>;

Closure trace_graph(TypeSpan inputs, Device device, GraphFunction function);

struct Bodies {
  std::vector<Subgraph> graphs;
  std::vector<Tensor> captures;
};

/// The closures' graphs, each taking the captures of all.
Bodies share_captures(std::vector<Closure> closures);

/// How many of the first inputs of a loop's body are carries; 0 for an op that is no loop.
size_t carry_count(const Attrs& attrs);

Tensors apply_cond(const Tensor& predicate, FunctionRef<Tensors()> if_true, FunctionRef<Tensors()> if_false);

Tensors apply_while(TensorSpan carries, Device device, GraphFunction condition, GraphFunction body);

/// `body` takes the carries and one entry of each sequence, and gives the carries and the entries to stack.
Tensors apply_scan(TensorSpan carries, TensorSpan sequences, int64_t length, bool reverse, Device device,
                   GraphFunction body);

/// `results`, with `backward` as their gradient rule. It takes (their cotangents, the results, the arguments)
/// and gives (the arguments' cotangents, the results computed again). What it captures is differentiated
/// through the latter.
Tensors apply_custom_gradient(TensorSpan results, TensorSpan arguments, GraphFunction backward);

}  // namespace weft::detail
