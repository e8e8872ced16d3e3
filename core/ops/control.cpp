#include <weft/core/ir/trace.h>
#include <weft/core/ops/control.h>
#include <weft/core/ops/families.h>

#include <unordered_map>

// Differentiating and batching these ops means transforming their subgraphs, so those rules are with the
// transforms.
namespace weft::detail {
namespace {

TensorTypes apply_types(std::string_view name, const Subgraph& body, TypeSpan inputs) {
  const Graph& graph = body.graph();
  const auto type_in_body = [&](ValueId input) -> const TensorType& { return graph.values[input]; };
  if (!std::ranges::equal(inputs, graph.inputs, {}, {}, type_in_body)) {
    fail(name, ": got (", join(inputs), "), but the body takes (", join(graph.types_of(graph.inputs)), ")");
  }
  return graph.types_of(graph.outputs);
}

void require_equal(std::string_view name, TypeSpan actual, TypeSpan expected) {
  if (!std::ranges::equal(actual, expected)) {
    fail(name, ": a subgraph gives (", join(actual), ") where (", join(expected), ") is needed");
  }
}

TensorTypes infer_cond(std::string_view name, TypeSpan inputs, const Attrs& attrs) {
  const auto& [if_true, if_false] = std::get<CondAttrs>(attrs);
  TensorTypes results = apply_types(name, if_true, inputs.subspan(1));
  require_equal(name, span_of(apply_types(name, if_false, inputs.subspan(1))), span_of(results));
  return results;
}

TensorTypes infer_while(std::string_view name, TypeSpan inputs, const Attrs& attrs) {
  const auto& [condition, body] = std::get<WhileAttrs>(attrs);
  require_equal(name, span_of(apply_types(name, condition, inputs)),
                std::array{TensorType{{}, DType::bool_}});
  TensorTypes carries = apply_types(name, body, inputs);
  require_equal(name, span_of(carries), inputs.first(carries.size()));
  return carries;
}

TensorTypes infer_scan(std::string_view name, TypeSpan inputs, const Attrs& attrs) {
  const auto& scan = std::get<ScanAttrs>(attrs);
  TensorTypes per_turn(inputs.begin(), inputs.end());
  for (size_t i = scan.carries; i < scan.carries + scan.sequences; ++i)
    per_turn[i].shape = inputs[i].shape.slice(1);
  TensorTypes results = apply_types(name, scan.body, span_of(per_turn));
  require_equal(name, span_of(results).first(scan.carries), inputs.first(scan.carries));
  for (size_t i = scan.carries; i < results.size(); ++i)
    results[i].shape = Shape{scan.length}.followed_by(results[i].shape);
  return results;
}

template <class Result, class Span>
Result marked_results(Span inputs, const Attrs& attrs) {
  return {inputs.begin(), inputs.begin() + std::get<CustomGradientAttrs>(attrs).results};
}

constexpr std::array kOps{
    OpDef{.id = Op::cond, .name = "cond", .kind = OpKind::control, .infer = infer_cond},
    OpDef{.id = Op::while_loop, .name = "while_loop", .kind = OpKind::control, .infer = infer_while},
    OpDef{.id = Op::scan, .name = "scan", .kind = OpKind::control, .infer = infer_scan},
    OpDef{.id = Op::custom_gradient,
          .name = "custom_gradient",
          .kind = OpKind::composite,
          .infer = [](std::string_view /*name*/, TypeSpan inputs,
                      const Attrs& attrs) { return marked_results<TensorTypes>(inputs, attrs); },
          .decomposition = marked_results<Tensors, TensorSpan>},
    OpDef{.id = Op::call,
          .name = "call",
          .kind = OpKind::composite,
          .infer =
              [](std::string_view name, TypeSpan inputs, const Attrs& attrs) {
                return apply_types(name, std::get<CallAttrs>(attrs).body, inputs);
              },
          .decomposition =
              [](TensorSpan inputs, const Attrs& attrs) {
                return evaluate(std::get<CallAttrs>(attrs).body.graph(), inputs);
              }},
};

Bodies trace_both(TypeSpan inputs, Device device, GraphFunction first, GraphFunction second) {
  std::vector<Closure> closures;
  closures.push_back(trace_graph(inputs, device, first));
  closures.push_back(trace_graph(inputs, device, second));
  return share_captures(std::move(closures));
}

}  // namespace

std::span<const OpDef> control_ops() { return kOps; }

Closure trace_graph(TypeSpan inputs, Device device, GraphFunction function) {
  const DeviceScope scope(device);
  Trace trace(Trace::Kind::staged);
  Tensors stand_ins;
  for (const TensorType& type : inputs) stand_ins.push_back(trace.add_input(type, device));
  return trace.finish(span_of(function(span_of(stand_ins))));
}

Bodies share_captures(std::vector<Closure> closures) {
  Bodies bodies;
  std::unordered_map<const TensorImpl*, size_t> positions;
  for (const Closure& closure : closures) {
    for (const Tensor& capture : closure.captures) {
      if (positions.emplace(&impl_of(capture), positions.size()).second) bodies.captures.push_back(capture);
    }
  }
  constexpr ValueId kUnused = -1;
  for (auto& [graph, captures] : closures) {
    const size_t first = graph.inputs.size() - captures.size();
    std::vector<ValueId> shared(positions.size(), kUnused);
    for (size_t i = 0; i < captures.size(); ++i)
      shared[positions[&impl_of(captures[i])]] = graph.inputs[first + i];
    graph.inputs.resize(first);
    for (size_t i = 0; i < shared.size(); ++i) {
      graph.inputs.push_back(shared[i] != kUnused ? shared[i] : graph.add_value(type_of(bodies.captures[i])));
    }
    bodies.graphs.emplace_back(std::move(graph));
  }
  return bodies;
}

size_t carry_count(const Attrs& attrs) {
  if (const auto* loop = std::get_if<WhileAttrs>(&attrs)) return loop->body.graph().outputs.size();
  const auto* scan = std::get_if<ScanAttrs>(&attrs);
  return scan != nullptr ? scan->carries : 0;
}

Tensors apply_cond(const Tensor& predicate, FunctionRef<Tensors()> if_true, FunctionRef<Tensors()> if_false) {
  const auto [graphs, captures] = trace_both(
      {}, predicate.device(), [&](TensorSpan /*none*/) { return if_true(); },
      [&](TensorSpan /*none*/) { return if_false(); });
  return apply_op(def_of(Op::cond), span_of(joined({std::span(&predicate, 1), captures})),
                  CondAttrs{graphs[0], graphs[1]});
}

Tensors apply_while(TensorSpan carries, Device device, GraphFunction condition, GraphFunction body) {
  const auto [graphs, captures] = trace_both(span_of(types_of(carries)), device, condition, body);
  return apply_op(def_of(Op::while_loop), span_of(joined({carries, captures})),
                  WhileAttrs{graphs[0], graphs[1]});
}

Tensors apply_scan(TensorSpan carries, TensorSpan sequences, int64_t length, bool reverse, Device device,
                   GraphFunction body) {
  TensorTypes per_turn = types_of(carries);
  for (const Tensor& sequence : sequences) per_turn.push_back({sequence.shape().slice(1), sequence.dtype()});
  auto [graph, captures] = trace_graph(span_of(per_turn), device, body);
  const ScanAttrs attrs{Subgraph(std::move(graph)), carries.size(), sequences.size(), length, reverse};
  return apply_op(def_of(Op::scan), span_of(joined({carries, sequences, captures})), attrs);
}

Tensors apply_custom_gradient(TensorSpan results, TensorSpan arguments, GraphFunction backward) {
  auto [graph, captures] = trace_graph(span_of(types_of(span_of(joined({results, results, arguments})))),
                                       device_of("custom_vjp", results), backward);
  const CustomGradientAttrs attrs{Subgraph(std::move(graph)), results.size()};
  return apply_op(def_of(Op::custom_gradient), span_of(joined({results, arguments, captures})), attrs);
}

}  // namespace weft::detail
