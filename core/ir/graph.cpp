#include <weft/core/hash.h>
#include <weft/core/ir/graph.h>
#include <weft/core/ir/observer.h>

#include <algorithm>
#include <unordered_set>

namespace weft::detail {
namespace {

template <class Ids>
std::string names_of(const Ids& ids, const Graph* with_types = nullptr) {
  std::vector<std::string> names;
  names.reserve(std::ranges::size(ids));
  for (const ValueId id : ids) {
    names.push_back(with_types != nullptr ? concat('%', id, ": ", with_types->values[id]) : concat('%', id));
  }
  return join(names);
}

void write_graph(const Graph& graph, std::string_view name, std::unordered_set<uint64_t>& written,
                 std::string& text) {
  text += concat(name, '(', names_of(graph.inputs, &graph), ") {\n");
  for (const Node& node : graph.nodes) {
    text += concat("  ", names_of(node.outputs(), &graph), " = ", node.op->name, describe(node.attrs), '(',
                   names_of(node.inputs), ")\n");
  }
  text += concat("  return ", names_of(graph.outputs), "\n}\n");
  for (const Node& node : graph.nodes) {
    for (const Subgraph& body : subgraphs_of(node.attrs)) {
      if (written.insert(body.hash()).second) write_graph(body.graph(), to_string(body), written, text);
    }
  }
}

}  // namespace

ValueId Graph::add_value(const TensorType& type) {
  values.push_back(type);
  return static_cast<ValueId>(values.size() - 1);
}

const Node& Graph::add_node(const OpDef& op, std::span<const ValueId> operands, const Attrs& attrs,
                            TypeSpan results) {
  nodes.push_back({.op = &op,
                   .inputs = {operands.begin(), operands.end()},
                   .first_output = static_cast<ValueId>(values.size()),
                   .output_count = static_cast<int32_t>(results.size()),
                   .attrs = attrs});
  values.insert(values.end(), results.begin(), results.end());
  return nodes.back();
}

TensorTypes Graph::types_of(std::span<const ValueId> ids) const {
  TensorTypes types;
  types.reserve(ids.size());
  for (const ValueId id : ids) types.push_back(values[id]);
  return types;
}

uint64_t hash_of(const Graph& graph) {
  Hasher hasher;
  for (const ValueId input : graph.inputs) hasher.add(graph.values[input]);
  for (const Node& node : graph.nodes) {
    hasher.add(node.op->id);
    hasher.add_all(node.inputs);
    hasher.add(hash_of(node.attrs));
  }
  hasher.add_all(graph.outputs);
  return hasher.value();
}

std::string to_string(const Graph& graph) {
  std::string text;
  std::unordered_set<uint64_t> written;
  write_graph(graph, "graph", written, text);
  return text;
}

void verify(const Graph& graph) {
  std::vector<bool> defined(graph.values.size());
  const auto exists = [&](ValueId id) { return id >= 0 && id < std::ssize(defined); };
  const auto define = [&](ValueId id) {
    if (!exists(id) || defined[id]) fail("verify: %", id, " is defined twice or has no type");
    defined[id] = true;
  };
  const auto use = [&](ValueId id) {
    if (!exists(id) || !defined[id]) fail("verify: %", id, " is used before it is defined");
  };

  std::ranges::for_each(graph.inputs, define);
  for (const Node& node : graph.nodes) {
    std::ranges::for_each(node.inputs, use);
    std::ranges::for_each(node.outputs(), define);
    const TensorTypes inputs = graph.types_of(span_of(node.inputs));
    const TensorTypes inferred = node.op->infer(node.op->name, span_of(inputs), node.attrs);
    if (!std::ranges::equal(inferred,
                            std::span(graph.values).subspan(node.first_output, node.output_count))) {
      fail("verify: ", node.op->name, " gives ", join(inferred), ", not ", names_of(node.outputs(), &graph));
    }
    for (const Subgraph& body : subgraphs_of(node.attrs)) verify(body.graph());
  }
  std::ranges::for_each(graph.outputs, use);
}

Tensors evaluate(const Graph& graph, TensorSpan inputs) {
  const DeviceScope scope(inputs.empty() ? default_device() : inputs.front().device());
  const ScopedObserver unobserved(nullptr);  // these ops were seen when they were first traced
  std::vector<Tensor> values(graph.values.size());
  for (size_t i = 0; i < inputs.size(); ++i) values[graph.inputs[i]] = inputs[i];
  const auto values_of = [&](const auto& ids) {
    Tensors tensors;
    for (const ValueId id : ids) tensors.push_back(values[id]);
    return tensors;
  };
  for (const Node& node : graph.nodes) {
    Tensors results = apply_op(*node.op, span_of(values_of(node.inputs)), node.attrs);
    std::ranges::move(results, values.begin() + node.first_output);
  }
  return values_of(graph.outputs);
}

}  // namespace weft::detail
