#include <weft/core/hash.h>
#include <weft/graph/compiler/round_trips.h>
#include <weft/graph/compiler/simplify.h>
#include <weft/graph/compiler/stage_timer.h>

#include <algorithm>
#include <unordered_map>

namespace weft::detail {
namespace {

/// Builds one graph from the nodes of another.
class GraphCopy {
 public:
  explicit GraphCopy(const Graph& source) : GraphCopy(source, source.inputs) {}

  GraphCopy(const Graph& source, std::span<const ValueId> inputs)
      : source_(source), renamed_(source.values.size()) {
    copy_.values.reserve(source.values.size());
    copy_.nodes.reserve(source.nodes.size());
    for (const ValueId input : inputs)
      renamed_[input] = copy_.inputs.emplace_back(copy_.add_value(source.values[input]));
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

  const Node& add(const Node& node) { return add(node, span_of(operands_of(node)), node.attrs); }

  Graph finish() { return finish(source_.outputs); }

  Graph finish(std::span<const ValueId> outputs) {
    for (const ValueId output : outputs) copy_.outputs.push_back(renamed_[output]);
    return std::move(copy_);
  }

 private:
  const Graph& source_;
  std::vector<ValueId> renamed_;
  Graph copy_;
};

/// Finds, for a node, the later one that applies an extension of its body to the same inputs.
class Extensions {
 public:
  explicit Extensions(const Graph& graph) {
    for (const Node& node : graph.nodes) {
      const std::vector<Subgraph> bodies = subgraphs_of(node.attrs);
      if (bodies.size() != 1 || bodies[0].base() == nullptr) continue;
      Attrs original = with_subgraphs(node.attrs, std::span(bodies[0].base(), 1));
      const uint64_t key = key_of(node, original);
      by_original_.emplace(key, std::pair(&node, std::move(original)));
    }
  }

  /// Gives `node` its outputs in `copy`: those of its fullest extension, which is added when it is first
  /// needed. `add` does that for any node, and returns its first output.
  template <class Add>
  void copy_once(const Node& node, GraphCopy& copy, const Add& add) {
    if (by_original_.empty() || subgraphs_of(node.attrs).empty()) {
      copy.replace(node, add(node));
      return;
    }
    const auto [known, is_new] = first_outputs_.try_emplace(&fullest(node));
    if (is_new) known->second = add(*known->first);
    copy.replace(node, known->second);
  }

 private:
  /// The last of a chain of extensions, or `node` itself.
  const Node& fullest(const Node& node) const {
    for (auto [it, end] = by_original_.equal_range(key_of(node, node.attrs)); it != end; ++it) {
      const auto& [extension, original] = it->second;
      if (extension > &node && extension->inputs == node.inputs && original == node.attrs)
        return fullest(*extension);
    }
    return node;
  }

  static uint64_t key_of(const Node& node, const Attrs& attrs) {
    Hasher hasher;
    hasher.add_all(node.inputs);
    hasher.add(hash_of(attrs));
    return hasher.value();
  }

  std::unordered_multimap<uint64_t, std::pair<const Node*, Attrs>> by_original_;
  std::unordered_map<const Node*, ValueId> first_outputs_;
};

class Simplifier {
 public:
  explicit Simplifier(const Graph& source)
      : source_(source),
        copy_(source),
        same_elements_(source.values.size(), -1),
        is_used_(source.values.size()) {
    for (const Node& node : source.nodes) {
      for (const ValueId input : node.inputs) is_used_[input] = true;
    }
    for (const ValueId output : source.outputs) is_used_[output] = true;
  }

  Graph run() {
    Extensions extensions(source_);
    for (const Node& node : source_.nodes) {
      extensions.copy_once(node, copy_, [&](const Node& fullest) { return visit(fullest); });
    }
    return copy_.finish();
  }

 private:
  /// Returns the first of the values that stand for its outputs.
  ValueId visit(const Node& node) {
    auto operands = copy_.operands_of(node);
    if (node.op->keeps_layout) {
      const auto has_output_type = [&](ValueId value) {
        return copy_.graph().values[value] == source_.values[node.first_output];
      };
      if (!has_output_type(operands[0]) && same_elements_[operands[0]] >= 0)
        operands[0] = same_elements_[operands[0]];
      if (has_output_type(operands[0])) return operands[0];
    }

    // A batch norm that is only asked for its statistics can be the twin that `relu` made of it.
    const bool may_rectify = node.op->id == Op::batch_norm && !is_used_[node.first_output];
    const Attrs attrs = may_rectify ? BatchNormAttrs{.relu = true} : simplify_bodies(node.attrs);
    Hasher hasher;
    hasher.add(node.op->id);
    hasher.add_all(operands);
    hasher.add(hash_of(attrs));
    const auto [known, is_new] = positions_.try_emplace(hasher.value(), copy_.graph().nodes.size());
    if (!is_new && !has_effect(*node.op, attrs)) {
      const Node& twin = copy_.graph().nodes[known->second];
      if (twin.op == node.op && twin.inputs == operands && twin.attrs == attrs) return twin.first_output;
    }
    const Node& added = copy_.add(node, span_of(operands), attrs);
    if (node.op->keeps_layout) same_elements_[added.first_output] = operands[0];
    return added.first_output;
  }

  Attrs simplify_bodies(const Attrs& attrs) {
    std::vector<Subgraph> bodies = subgraphs_of(attrs);
    for (Subgraph& body : bodies) {
      const auto [known, is_new] = bodies_.try_emplace(body, body);
      if (is_new) known->second = Subgraph(simplify(body.graph()));
      body = known->second;
    }
    return with_subgraphs(attrs, bodies);
  }

  const Graph& source_;
  GraphCopy copy_;
  std::vector<ValueId> same_elements_;  // for a reshape in the copy, what it reshapes
  std::vector<bool> is_used_;           // by value of the source
  std::unordered_map<uint64_t, size_t> positions_;
  std::unordered_map<Subgraph, Subgraph, Subgraph::Hash> bodies_;
};

}  // namespace

Graph extract(const Graph& graph, std::span<const ValueId> inputs, const std::vector<bool>& is_chosen,
              std::span<const ValueId> outputs) {
  GraphCopy copy(graph, inputs);
  for (size_t position = 0; position < graph.nodes.size(); ++position) {
    if (is_chosen[position]) copy.add(graph.nodes[position]);
  }
  return copy.finish(outputs);
}

Graph remove_dead_code(Graph graph) {
  std::vector<bool> is_needed(graph.values.size());
  std::vector<bool> is_live(graph.nodes.size());
  for (const ValueId output : graph.outputs) is_needed[output] = true;
  for (size_t position = graph.nodes.size(); position-- > 0;) {
    const Node& node = graph.nodes[position];
    is_live[position] =
        std::ranges::any_of(node.outputs(), [&](ValueId output) { return is_needed[output]; }) ||
        has_effect(*node.op, node.attrs);
    if (!is_live[position]) continue;
    for (const ValueId input : node.inputs) is_needed[input] = true;
  }
  if (std::ranges::count(is_live, false) == 0) return graph;
  return extract(graph, graph.inputs, is_live, graph.outputs);
}

Graph remove_effects(const Graph& graph) {
  GraphCopy copy(graph);
  for (const Node& node : graph.nodes) {
    if (node.op->kind == OpKind::effect) continue;
    std::vector<Subgraph> bodies = subgraphs_of(node.attrs);
    for (Subgraph& body : bodies) {
      if (body.has_effect()) body = Subgraph(remove_effects(body.graph()));
    }
    copy.add(node, span_of(copy.operands_of(node)), with_subgraphs(node.attrs, bodies));
  }
  return copy.finish();
}

Graph merge_extensions(const Graph& graph) {
  Extensions extensions(graph);
  GraphCopy copy(graph);
  for (const Node& node : graph.nodes) {
    extensions.copy_once(node, copy, [&](const Node& fullest) { return copy.add(fullest).first_output; });
  }
  return copy.finish();
}

Graph simplify(const Graph& graph) {
  const StageTimer timer(&StageSeconds::simplify);
  return remove_dead_code(cancel_round_trips(Simplifier(graph).run()));
}

}  // namespace weft::detail
