#include <weft/core/ir/trace.h>
#include <weft/core/ops/control.h>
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
    lowered.graph = remove_dead_code(std::move(lowered.graph));
    return lowered;
  }

 private:
  struct LoweredBodies {
    Attrs original;
    Attrs lowered;
    std::vector<Tensor> captures;
  };

  std::optional<Tensors> rewrite(const OpDef& op, TensorSpan inputs, const Attrs& attrs) {
    if (op.id == Op::stop_gradient) return Tensors{inputs[0]};
    if (op.kind == OpKind::composite && !claims_(op, span_of(types_of(inputs))))
      return decompose(op, inputs, attrs);
    if (subgraphs_of(attrs).empty()) return std::nullopt;
    const LoweredBodies& bodies = lower_bodies(attrs);
    return trace_.record(op, span_of(joined({inputs, bodies.captures})), bodies.lowered);
  }

  const LoweredBodies& lower_bodies(const Attrs& attrs) {
    const uint64_t hash = hash_of(attrs);
    for (auto [it, end] = bodies_.equal_range(hash); it != end; ++it) {
      if (it->second.original == attrs) return it->second;
    }
    std::vector<Closure> closures;
    for (const Subgraph& body : subgraphs_of(attrs))
      closures.push_back(lower(body.graph(), device_, claims_));
    auto [graphs, captures] = share_captures(std::move(closures));
    return bodies_.emplace(hash, LoweredBodies{attrs, with_subgraphs(attrs, graphs), std::move(captures)})
        ->second;
  }

  Device device_;
  Claims claims_;
  std::unordered_multimap<uint64_t, LoweredBodies> bodies_;
  Trace trace_;
};

}  // namespace

Closure lower(const Graph& graph, Device device, Claims claims) {
  return Lowering(device, claims).run(graph);
}

}  // namespace weft::detail
