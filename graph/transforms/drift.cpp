#include <weft/graph/module/leaves.h>
#include <weft/graph/transforms/drift.h>

#include <algorithm>
#include <array>
#include <charconv>

namespace weft::detail {
namespace {

using Drift = std::optional<std::string>;

std::string describe_node(const Graph& graph, std::vector<Node>::const_iterator node) {
  if (node == graph.nodes.end()) return "nothing";
  return concat(node->op->name, describe(node->attrs), '(', join(graph.types_of(span_of(node->inputs))), ')');
}

Drift graph_drift(const Graph& then, const Graph& now) {
  if (then == now) return std::nullopt;
  // Values are numbered as they are met, so after one new capture all numbers differ. Ops are the better
  // guide.
  const auto [old_node, new_node] =
      std::ranges::mismatch(then.nodes, now.nodes, [&](const Node& a, const Node& b) {
        return a.op == b.op && a.attrs == b.attrs &&
               then.types_of(span_of(a.inputs)) == now.types_of(span_of(b.inputs));
      });
  if (old_node == then.nodes.end() && new_node == now.nodes.end()) {
    return "it now makes a different graph: the same ops, on other values";
  }
  return concat("it now makes a different graph: op ", old_node - then.nodes.begin(), " was ",
                describe_node(then, old_node), " and is now ", describe_node(now, new_node));
}

/// What becomes of `value`, to help the user find it. Views are seen through.
std::string describe_use(const Graph& graph, ValueId value) {
  for (const Node& node : graph.nodes) {
    if (std::ranges::find(node.inputs, value) == node.inputs.end()) continue;
    if (node.op->kind != OpKind::view) return concat("that goes into ", node.op->name);
    value = node.first_output;
  }
  return "that it returns or assigns";
}

std::string number_text(const Tensor& scalar) {
  if (!is_floating(scalar.dtype())) return concat(scalar.item<int64_t>());
  if (scalar.dtype() == DType::f64) return concat(scalar.item<double>());
  // As a double, the float 0.1 would read 0.10000000149011612.
  std::array<char, 32> digits{};
  return {digits.data(),
          std::to_chars(digits.data(), digits.data() + digits.size(), scalar.item<float>()).ptr};
}

Drift constant_drift(const Graph& graph, std::span<const Tensor> then, std::span<const Tensor> now) {
  const auto inputs = std::span(graph.inputs).last(then.size());
  for (size_t i = 0; i < then.size(); ++i) {
    if (have_same_bytes(then[i], now[i])) continue;
    const std::string use = describe_use(graph, inputs[i]);
    if (now[i].rank() > 0) return concat("a captured ", type_of(now[i]), " tensor ", use, " changed");
    return concat("a captured number ", use, " changed from ", number_text(then[i]), " to ",
                  number_text(now[i]));
  }
  return std::nullopt;
}

Drift state_drift(const Bindings& then, const Bindings& now) {
  const auto same_variable = [](const CapturedVariable& a, const CapturedVariable& b) {
    return a.lock() == b.lock();
  };
  const auto same_mode = [](const CapturedMode& a, const CapturedMode& b) {
    return a.lock() == b.lock() && a.after == b.after;
  };
  if (!std::ranges::equal(then.variables, now.variables, same_variable) ||
      then.constants.size() != now.constants.size()) {
    return "it now reaches other captured variables";
  }
  if (then.donations != now.donations) return "it now assigns to other variables";
  if (!std::ranges::equal(then.modes, now.modes, same_mode) || then.mode_changes != now.mode_changes) {
    return "it now reaches other captured modules, or sets other modes";
  }
  return std::nullopt;
}

Drift result_drift(TreeRef then, TreeRef now) {
  SignatureReader reader(SignatureReader::Purpose::key);
  reader.read({&then, 1});
  const auto difference = reader.compare({&now, 1}, reader.signature());
  if (!difference) return std::nullopt;
  return concat("in its result", difference->path.empty() ? "" : ", ", difference->path, ": ",
                difference->change);
}

}  // namespace

Drift find_drift(const Graph& graph, const Bindings& bindings, const StagedFunction& fresh) {
  // Each comparison counts on those before it having found nothing.
  Drift drift = graph_drift(graph, fresh.graph);
  if (!drift) drift = state_drift(bindings, fresh.bindings);
  if (!drift) drift = constant_drift(graph, bindings.constants, fresh.bindings.constants);
  if (!drift) drift = result_drift(bindings.result.tree, fresh.bindings.result.tree);
  return drift;
}

}  // namespace weft::detail
