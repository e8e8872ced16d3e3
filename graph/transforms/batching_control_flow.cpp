#include <weft/core/ops.h>
#include <weft/core/ops/control.h>
#include <weft/graph/compiler/simplify.h>
#include <weft/graph/transforms/batching.h>

#include <algorithm>

// Only what must vary does, so a branch or a loop whose predicate is the same in all lanes stays a real one.
namespace weft::detail {
namespace {

Flags first_of(const Flags& flags, size_t count) {
  return {flags.begin(), flags.begin() + static_cast<ptrdiff_t>(count)};
}

/// `inputs`, with each carry marked that comes to vary on some later turn.
Flags settle_carries(const Graph& body, Flags inputs, size_t carries) {
  for (bool changed = true; changed;) {
    changed = false;
    const Flags outputs = varying_outputs(body, inputs);
    for (size_t i = 0; i < carries; ++i) {
      if (outputs[i] && !inputs[i]) inputs[i] = changed = true;
    }
  }
  return inputs;
}

Batch run_body(const Subgraph& body, const Batch& inputs) {
  return evaluate_batched(merge_extensions(body.graph()), inputs);
}

/// `where` for each lane.
Tensors choose(const Tensor& per_lane, const Tensors& if_true, const Tensors& if_false) {
  Tensors chosen;
  for (size_t i = 0; i < if_true.size(); ++i) {
    Tensor predicate = per_lane;
    while (predicate.rank() < if_true[i].rank()) predicate = expand_dims(predicate, 1);
    chosen.push_back(where(predicate, if_true[i], if_false[i]));
  }
  return chosen;
}

/// `in`, with the values of an active lane in each idle one. An idle lane's own values could hold a bad
/// index, make a NaN or never leave a loop. Some lane must be active.
Batch with_idle_lanes_replaced(Batch in, const Tensor& is_active) {
  if (in.lanes == 0) return in;
  const Tensor donor = argmax(is_active);
  for (size_t i = 0; i < in.tensors.size(); ++i) {
    Tensor& x = in.tensors[i];
    if (in.varies[i]) x = choose(is_active, {x}, {stop_gradient(take(x, donor))}).front();
  }
  return in;
}

/// The results of `branch`, of which only those of the active lanes mean anything.
Tensors run_in_lanes(const Subgraph& branch, const Batch& in, const Tensor& is_active) {
  const auto run = [&] { return run_body(branch, with_idle_lanes_replaced(in, is_active)).all_lifted(); };
  const auto skip = [&] {
    Tensors unused;
    for (const TensorType& type : branch.graph().types_of(branch.graph().outputs))
      unused.push_back(zeros(Shape{in.lanes}.followed_by(type.shape), type.dtype));
    return unused;
  };
  return apply_cond(any(is_active), run, skip);
}

Tensors batch_call(const CallAttrs& call, const Batch& in) {
  auto [graph, captures] =
      trace_graph(span_of(types_of(span_of(in.tensors))), in.tensors[0].device(), [&](TensorSpan inputs) {
        return run_body(call.body, {joined({inputs}), in.varies, in.lanes}).tensors;
      });
  const CallAttrs batched{Subgraph(std::move(graph)), call.recompute};
  return apply_op(def_of(Op::call), span_of(joined({span_of(in.tensors), captures})), batched);
}

Tensors batch_cond(const CondAttrs& cond, const Batch& in, const Flags& outputs) {
  const auto if_true = [&] { return run_body(cond.if_true, in.part(1)).lifted(outputs); };
  const auto if_false = [&] { return run_body(cond.if_false, in.part(1)).lifted(outputs); };
  if (!in.varies[0]) return apply_cond(in.tensors[0], if_true, if_false);
  const Tensors yes = run_in_lanes(cond.if_true, in.part(1), in.tensors[0]);
  return choose(in.tensors[0], yes, run_in_lanes(cond.if_false, in.part(1), ~in.tensors[0]));
}

// Where lanes end at different times, the loop goes on until the last has, and the others keep their carries.
Tensors batch_while(const WhileAttrs& loop, const Batch& in, const Flags& carried) {
  const auto with_constants = [&](TensorSpan carries) {
    return Batch{joined({carries}), carried, in.lanes}.followed_by(in.part(carried.size()));
  };
  const Tensors first = in.part(0, carried.size()).lifted(carried);
  const bool ends_unevenly =
      varying_outputs(loop.condition.graph(), with_constants(span_of(first)).varies)[0];
  const auto test = [&](TensorSpan carries) {
    return run_body(loop.condition, with_constants(carries)).tensors[0];
  };
  const auto next = [&](TensorSpan carries) {
    if (!ends_unevenly) return run_body(loop.body, with_constants(carries)).lifted(carried);
    const Tensor is_active = test(carries);
    const Batch updated = run_body(loop.body, with_idle_lanes_replaced(with_constants(carries), is_active));
    return choose(is_active, updated.all_lifted(), joined({carries}));
  };
  return apply_while(
      span_of(first), in.tensors[0].device(), [&](TensorSpan carries) { return Tensors{any(test(carries))}; },
      next);
}

Tensors batch_scan(const ScanAttrs& scan, const Batch& in, const Flags& outputs) {
  const Flags carried = first_of(outputs, scan.carries);
  Batch sequences = in.part(scan.carries, scan.sequences);
  for (size_t i = 0; i < scan.sequences; ++i) {
    if (sequences.varies[i]) sequences.tensors[i] = swapaxes(sequences.tensors[i], 0, 1);
  }
  const auto next = [&](TensorSpan inputs) {
    const Batch carries{joined({inputs.first(scan.carries)}), carried, in.lanes};
    const Batch entries{joined({inputs.subspan(scan.carries)}), sequences.varies, in.lanes};
    return run_body(scan.body, carries.followed_by(entries).followed_by(in.part(inputs.size())))
        .lifted(outputs);
  };
  const Tensors first = in.part(0, scan.carries).lifted(carried);
  Tensors results = apply_scan(span_of(first), span_of(sequences.tensors), scan.length, scan.reverse,
                               in.tensors[0].device(), next);
  for (size_t i = scan.carries; i < results.size(); ++i) {
    if (outputs[i]) results[i] = swapaxes(results[i], 0, 1);
  }
  return results;
}

Tensors batch_custom_gradient(const CustomGradientAttrs& custom, const Batch& in) {
  const size_t arguments = custom.backward.graph().outputs.size() - custom.results;
  const auto backward = [&](TensorSpan inputs) {
    const Batch all{joined({inputs}), Flags(inputs.size(), true), in.lanes};
    return run_body(custom.backward, all.followed_by(in.part(custom.results + arguments))).all_lifted();
  };
  const Tensors results = in.part(0, custom.results).all_lifted();
  return apply_custom_gradient(span_of(results), span_of(in.part(custom.results, arguments).all_lifted()),
                               backward);
}

}  // namespace

Flags varying_outputs_of_control_flow(const Node& node, const Flags& inputs) {
  Flags all(node.output_count, true);
  if (const auto* call = std::get_if<CallAttrs>(&node.attrs))
    return varying_outputs(call->body.graph(), inputs);
  if (const auto* cond = std::get_if<CondAttrs>(&node.attrs)) {
    if (inputs[0]) return all;
    const Flags operands(inputs.begin() + 1, inputs.end());
    Flags either = varying_outputs(cond->if_true.graph(), operands);
    const Flags other = varying_outputs(cond->if_false.graph(), operands);
    for (size_t i = 0; i < either.size(); ++i) either[i] = either[i] || other[i];
    return either;
  }
  if (const auto* loop = std::get_if<WhileAttrs>(&node.attrs)) {
    const Flags settled = settle_carries(loop->body.graph(), inputs, all.size());
    return varying_outputs(loop->condition.graph(), settled)[0] ? all : first_of(settled, all.size());
  }
  if (const auto* scan = std::get_if<ScanAttrs>(&node.attrs)) {
    const Flags settled = settle_carries(scan->body.graph(), inputs, scan->carries);
    Flags outputs = varying_outputs(scan->body.graph(), settled);
    std::copy_n(settled.begin(), scan->carries, outputs.begin());
    return outputs;
  }
  return all;
}

Tensors batch_control_flow(const Node& node, const Batch& inputs, const Flags& outputs) {
  if (const auto* call = std::get_if<CallAttrs>(&node.attrs)) return batch_call(*call, inputs);
  if (const auto* cond = std::get_if<CondAttrs>(&node.attrs)) return batch_cond(*cond, inputs, outputs);
  if (const auto* loop = std::get_if<WhileAttrs>(&node.attrs)) return batch_while(*loop, inputs, outputs);
  if (const auto* scan = std::get_if<ScanAttrs>(&node.attrs)) return batch_scan(*scan, inputs, outputs);
  return batch_custom_gradient(std::get<CustomGradientAttrs>(node.attrs), inputs);
}

}  // namespace weft::detail
