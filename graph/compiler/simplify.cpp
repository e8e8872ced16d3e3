#include <weft/core/hash.h>
#include <weft/graph/compiler/simplify.h>

#include <algorithm>
#include <unordered_map>

namespace weft::detail {
namespace {

/// Builds one graph from the nodes of another.
class GraphCopy {
 public:
  explicit GraphCopy(const Graph& source) : source_(source), renamed_(source.values.size()) {
    copy_.values.reserve(source.values.size());
    copy_.nodes.reserve(source.nodes.size());
    for (const ValueId input : source.inputs) {
      renamed_[input] = copy_.inputs.emplace_back(copy_.add_value(source.values[input]));
    }
  }

  const Graph& graph() const { return copy_; }

  SmallVector<ValueId, 4> operands_of(const Node& node) const {
    SmallVector<ValueId, 4> operands;
    for (const ValueId input : node.inputs) operands.push_back(renamed_[input]);
    return operands;
  }

  /// Lets the copy's values from `first` on stand for the outputs of `node`.
  void replace(const Node& node, ValueId first) {
    for (const ValueId output : node.outputs()) renamed_[output] = first++;
  }

  const Node& add(const Node& node, std::span<const ValueId> operands, const Attrs& attrs) {
    const auto types = std::span(source_.values).subspan(node.first_output, node.output_count);
    const Node& added = copy_.add_node(*node.op, operands, attrs, types);
    replace(node, added.first_output);
    return added;
  }

  Graph finish() {
    for (const ValueId output : source_.outputs) copy_.outputs.push_back(renamed_[output]);
    return std::move(copy_);
  }

 private:
  const Graph& source_;
  std::vector<ValueId> renamed_;
  Graph copy_;
};

class Simplifier {
 public:
  explicit Simplifier(const Graph& source)
      : source_(source), copy_(source), same_elements_(source.values.size(), -1) {}

  Graph run() {
    for (const Node& node : source_.nodes) visit(node);
    return copy_.finish();
  }

 private:
  void visit(const Node& node) {
    auto operands = copy_.operands_of(node);
    if (node.op->keeps_layout) {
      const auto has_output_type = [&](ValueId value) {
        return copy_.graph().values[value] == source_.values[node.first_output];
      };
      if (!has_output_type(operands[0]) && same_elements_[operands[0]] >= 0)
        operands[0] = same_elements_[operands[0]];
      if (has_output_type(operands[0])) {
        copy_.replace(node, operands[0]);
        return;
      }
    }

    const Attrs attrs = simplify_body(node.attrs);
    Hasher hasher;
    hasher.add(node.op->id);
    hasher.add_all(operands);
    hasher.add(hash_of(attrs));
    const auto [known, is_new] = positions_.try_emplace(hasher.value(), copy_.graph().nodes.size());
    if (!is_new) {
      const Node& twin = copy_.graph().nodes[known->second];
      if (twin.op == node.op && twin.inputs == operands && twin.attrs == attrs) {
        copy_.replace(node, twin.first_output);
        return;
      }
    }
    const Node& added = copy_.add(node, span_of(operands), attrs);
    if (node.op->keeps_layout) same_elements_[added.first_output] = operands[0];
  }

  Attrs simplify_body(const Attrs& attrs) {
    const Subgraph* body = subgraph_of(attrs);
    if (body == nullptr) return attrs;
    const auto [known, is_new] = bodies_.try_emplace(&body->graph());
    if (is_new) known->second = CallAttrs{Subgraph(simplify(body->graph()))};
    return known->second;
  }

  const Graph& source_;
  GraphCopy copy_;
  std::vector<ValueId> same_elements_;  // for a reshape in the copy, what it reshapes
  std::unordered_map<uint64_t, size_t> positions_;
  std::unordered_map<const Graph*, Attrs> bodies_;
};

}  // namespace

Graph remove_dead_code(const Graph& graph) {
  std::vector<bool> is_needed(graph.values.size());
  const auto is_live = [&](const Node& node) {
    return std::ranges::any_of(node.outputs(), [&](ValueId output) { return is_needed[output]; });
  };
  for (const ValueId output : graph.outputs) is_needed[output] = true;
  for (const Node& node : graph.nodes | std::views::reverse) {
    if (!is_live(node)) continue;
    for (const ValueId input : node.inputs) is_needed[input] = true;
  }

  GraphCopy copy(graph);
  for (const Node& node : graph.nodes) {
    if (is_live(node)) copy.add(node, span_of(copy.operands_of(node)), node.attrs);
  }
  return copy.finish();
}

Graph simplify(const Graph& graph) { return remove_dead_code(Simplifier(graph).run()); }

}  // namespace weft::detail
