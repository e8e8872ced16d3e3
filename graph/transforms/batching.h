#pragma once

#include <weft/core/ir/graph.h>

#include <vector>

// Running a graph that was traced for one lane on many lanes at once.
namespace weft::detail {

using Flags = std::vector<bool>;

/// Values for all lanes. One that varies between them has the lanes as an extra first axis.
struct Batch {
  Tensors tensors;
  Flags varies;
  int64_t lanes;

  /// Tensor `position` with the axis of lanes, whether it varies or not.
  Tensor lifted(size_t position) const;
  /// The tensors, with the axis of lanes wherever `wanted` says, which includes all that vary.
  Tensors lifted(const Flags& wanted) const;
  Tensors all_lifted() const { return lifted(Flags(tensors.size(), true)); }
  /// `count` of the tensors, from `first`.
  Batch part(size_t first, size_t count) const;
  Batch part(size_t first) const { return part(first, tensors.size() - first); }
  Batch followed_by(const Batch& other) const;
};

Batch evaluate_batched(const Graph& graph, const Batch& inputs);

/// Which outputs vary if these inputs do. It is what `evaluate_batched` will find.
Flags varying_outputs(const Graph& graph, const Flags& inputs);

// The rules, for a node of which some input varies. Each gives the axis of lanes to the outputs that vary.

/// For a node with no subgraph, all outputs do.
Tensors batch_plain_node(const Graph& graph, const Node& node, const Batch& inputs);

Flags varying_outputs_of_control_flow(const Node& node, const Flags& inputs);
Tensors batch_control_flow(const Node& node, const Batch& inputs, const Flags& outputs);

}  // namespace weft::detail
