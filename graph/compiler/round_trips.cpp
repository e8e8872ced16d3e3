#include <weft/graph/compiler/round_trips.h>

#include <algorithm>

namespace weft::detail {
namespace {

constexpr ValueId kNone = -1;

bool widens_half(const Graph& graph, const Node& node) {
  if (node.op->id != Op::cast) return false;
  const DType from = graph.values[node.inputs[0]].dtype;
  return widen_half(from) != from && widen_half(from) == graph.values[node.first_output].dtype;
}

class Canceller {
 public:
  explicit Canceller(const Graph& source)
      : source_(source), renamed_(source.values.size()), narrow_(source.values.size(), kNone) {}

  Graph run() {
    for (const ValueId input : source_.inputs)
      renamed_[input] = copy_.inputs.emplace_back(copy_.add_value(source_.values[input]));
    for (const Node& node : source_.nodes) visit(node);
    for (const ValueId output : source_.outputs) copy_.outputs.push_back(renamed_[output]);
    return std::move(copy_);
  }

 private:
  void visit(const Node& node) {
    const ValueId twin = node.inputs.size() == 1 ? narrow_[node.inputs[0]] : kNone;
    if (twin != kNone && node.op->id == Op::cast && copy_.values[twin] == source_.values[node.first_output]) {
      renamed_[node.first_output] = twin;
      return;
    }

    SmallVector<ValueId, 4> operands;
    for (const ValueId input : node.inputs) operands.push_back(renamed_[input]);
    const auto types = std::span(source_.values).subspan(node.first_output, node.output_count);
    add(node, span_of(operands), types, renamed_);
    if (widens_half(source_, node)) narrow_[node.first_output] = operands[0];
    if (twin != kNone && node.op->kind == OpKind::view) {
      TensorTypes narrow_types;
      for (const TensorType& type : types) narrow_types.push_back({type.shape, copy_.values[twin].dtype});
      add(node, std::span(&twin, 1), span_of(narrow_types), narrow_);
    }
  }

  /// Applies the op of `node` in the copy, and enters the results in `table` under the node's outputs.
  void add(const Node& node, std::span<const ValueId> operands, TypeSpan types, std::vector<ValueId>& table) {
    ValueId added = copy_.add_node(*node.op, operands, node.attrs, types).first_output;
    for (const ValueId output : node.outputs()) table[output] = added++;
  }

  const Graph& source_;
  Graph copy_;
  // By value of the source: its place in the copy, and that of the same numbers in 16 bits if there is one.
  std::vector<ValueId> renamed_;
  std::vector<ValueId> narrow_;
};

}  // namespace

Graph cancel_round_trips(Graph graph) {
  if (std::ranges::none_of(graph.nodes, [&](const Node& node) { return widens_half(graph, node); }))
    return graph;
  return Canceller(graph).run();
}

}  // namespace weft::detail
