#include <weft/core/ir/trace.h>
#include <weft/graph/compiler/lower.h>
#include <weft/graph/compiler/simplify.h>

#include <unordered_map>

namespace weft::detail {
namespace {

/// Traces the graph again, applying definitions in place of composites as they come, at any depth.
class Lowering {
 public:
  Lowering(Device device, Claims claims)
      : device_(device),
        claims_(claims),
        trace_(Trace::Kind::staged, [this](const OpDef& op, TensorSpan inputs, const Attrs& attrs) {
          return rewrite(op, inputs, attrs);
        }) {}

  Closure run(const Graph& graph) {
    const DeviceScope scope(device_);
    std::vector<Tensor> inputs;
    inputs.reserve(graph.inputs.size());
    for (const ValueId input : graph.inputs) inputs.push_back(trace_.add_input(graph.values[input], device_));
    Closure lowered = trace_.finish(span_of(evaluate(graph, inputs)));
    // Equal nodes are not merged again: a backward composite recomputes cheap values so that they need not be
    // kept.
    lowered.graph = remove_dead_code(lowered.graph);
    return lowered;
  }

 private:
  struct LoweredBody {
    Attrs attrs;
    std::vector<Tensor> captures;
  };

  std::optional<Tensors> rewrite(const OpDef& op, TensorSpan inputs, const Attrs& attrs) {
    if (op.id == Op::stop_gradient) return Tensors{inputs[0]};
    if (op.kind != OpKind::composite) return std::nullopt;
    SmallVector<TensorType, 8> types;
    for (const Tensor& input : inputs) types.push_back(type_of(input));
    if (!claims_(op, span_of(types))) return decompose(op, inputs, attrs);
    const Subgraph* body = subgraph_of(attrs);
    if (body == nullptr) return std::nullopt;

    const LoweredBody& lowered = lower_body(body->graph());
    Tensors operands(inputs.begin(), inputs.end());
    operands.insert(operands.end(), lowered.captures.begin(), lowered.captures.end());
    return trace_.record(op, span_of(operands), lowered.attrs);
  }

  const LoweredBody& lower_body(const Graph& body) {
    const auto [known, is_new] = bodies_.try_emplace(&body);
    if (is_new) {
      Closure closure = lower(body, device_, claims_);
      known->second = {CallAttrs{Subgraph(std::move(closure.graph))}, std::move(closure.captures)};
    }
    return known->second;
  }

  Device device_;
  Claims claims_;
  std::unordered_map<const Graph*, LoweredBody> bodies_;
  Trace trace_;
};

}  // namespace

Closure lower(const Graph& graph, Device device, Claims claims) {
  return Lowering(device, claims).run(graph);
}

}  // namespace weft::detail
