#include <weft/core/ir/observer.h>
#include <weft/core/ops/movement.h>
#include <weft/graph/transforms/batching.h>

#include <algorithm>

namespace weft::detail {
namespace {

template <class Ids>
Flags flags_of(const Ids& ids, const Flags& varies) {
  Flags flags;
  for (const ValueId id : ids) flags.push_back(varies[id]);
  return flags;
}

bool any(const Flags& flags) { return std::ranges::count(flags, true) > 0; }

/// One flag per value of the graph.
Flags varying_values(const Graph& graph, const Flags& inputs) {
  Flags varies(graph.values.size());
  for (size_t i = 0; i < inputs.size(); ++i) varies[graph.inputs[i]] = inputs[i];
  for (const Node& node : graph.nodes) {
    const Flags operands = flags_of(node.inputs, varies);
    if (!any(operands)) continue;
    const Flags results = subgraphs_of(node.attrs).empty() ? Flags(node.output_count, true)
                                                           : varying_outputs_of_control_flow(node, operands);
    std::copy(results.begin(), results.end(), varies.begin() + node.first_output);
  }
  return varies;
}

}  // namespace

Tensor Batch::lifted(size_t position) const {
  const Tensor& x = tensors[position];
  return varies[position] ? x : broadcast_to(x, Shape{lanes}.followed_by(x.shape()));
}

Tensors Batch::lifted(const Flags& wanted) const {
  Tensors results;
  for (size_t i = 0; i < tensors.size(); ++i) results.push_back(wanted[i] ? lifted(i) : tensors[i]);
  return results;
}

Batch Batch::part(size_t first, size_t count) const {
  const auto start = varies.begin() + static_cast<ptrdiff_t>(first);
  return {joined({span_of(tensors).subspan(first, count)}),
          {start, start + static_cast<ptrdiff_t>(count)},
          lanes};
}

Batch Batch::followed_by(const Batch& other) const {
  Batch both{joined({span_of(tensors), span_of(other.tensors)}), varies, lanes};
  both.varies.insert(both.varies.end(), other.varies.begin(), other.varies.end());
  return both;
}

Flags varying_outputs(const Graph& graph, const Flags& inputs) {
  return flags_of(graph.outputs, varying_values(graph, inputs));
}

Batch evaluate_batched(const Graph& graph, const Batch& inputs) {
  const ScopedObserver unobserved(nullptr);
  const Flags varies = varying_values(graph, inputs.varies);
  std::vector<Tensor> values(graph.values.size());
  for (size_t i = 0; i < inputs.tensors.size(); ++i) values[graph.inputs[i]] = inputs.tensors[i];
  const auto batch_of = [&](const auto& ids) {
    Batch batch{{}, flags_of(ids, varies), inputs.lanes};
    for (const ValueId id : ids) batch.tensors.push_back(values[id]);
    return batch;
  };

  for (const Node& node : graph.nodes) {
    const Batch operands = batch_of(node.inputs);
    Tensors results;
    if (!any(operands.varies)) {
      results = apply_op(*node.op, span_of(operands.tensors), node.attrs);
    } else if (subgraphs_of(node.attrs).empty()) {
      results = batch_plain_node(graph, node, operands);
    } else {
      results = batch_control_flow(node, operands, flags_of(node.outputs(), varies));
    }
    std::ranges::move(results, values.begin() + node.first_output);
  }
  return batch_of(graph.outputs);
}

}  // namespace weft::detail
