#include <weft/core/autocast.h>
#include <weft/core/ir/observer.h>
#include <weft/core/ops.h>
#include <weft/graph/transforms/subgraph_gradients.h>
#include <weft/graph/transforms/tape.h>

#include <algorithm>

namespace weft::detail {
namespace {

/// Undoes broadcasting.
Tensor sum_to(const Tensor& cotangent, const Shape& shape) {
  if (cotangent.shape() == shape) return cotangent;
  std::vector<int> stretched;
  for (int axis = -cotangent.rank(); axis < 0; ++axis) {
    if (axis < -shape.rank() || shape[axis] == 1) stretched.push_back(axis);
  }
  return reshape(sum(cotangent, stretched, true), shape);
}

Tensors differentiate_decomposition(const OpDef& op, const VjpArgs& args) {
  Tape tape;
  Tensors inputs;
  for (size_t i = 0; i < args.inputs.size(); ++i) {
    inputs.push_back(args.wanted[i] ? tape.watch(args.inputs[i]) : args.inputs[i]);
  }
  const Tensors outputs = decompose(op, span_of(inputs), args.attrs);
  const std::vector<Tensor> of_watched = tape.backward(span_of(outputs), args.cotangents);
  Tensors cotangents;
  for (auto next = of_watched.begin(); const bool wanted : args.wanted)
    cotangents.push_back(wanted ? *next++ : Tensor());
  return cotangents;
}

Tensors apply_rule(const OpDef& op, const VjpArgs& args) {
  if (!subgraphs_of(args.attrs).empty()) return pull_back_through_subgraphs(args);
  if (op.vjp != nullptr) {
    Tensors cotangents = op.vjp(args);
    if (!cotangents.empty()) return cotangents;
  }
  if (op.decomposition == nullptr) {
    fail("grad: ", op.name,
         " has no gradient rule; pass its input through stop_gradient to treat it as a constant");
  }
  return differentiate_decomposition(op, args);
}

/// The branch that `where` did not choose gets a zero cotangent, which an infinite or NaN slope there would
/// turn into NaN. Only NaNs are replaced, so derivatives of the result stay right wherever it is finite.
Tensor without_masked_nans(const Tensor& result, const Tensor& cotangent) {
  if (&impl_of(result) == &impl_of(cotangent)) return result;
  return where((cotangent == 0) & isnan(result), 0, result);
}

}  // namespace

Tape::Tape()
    : trace_(Trace::current() != nullptr ? *Trace::current() : own_trace_.emplace(Trace::Kind::eager)),
      trace_id_(trace_.id()),
      first_node_(trace_.graph().nodes.size()),
      first_value_(static_cast<ValueId>(trace_.graph().values.size())) {}

Tensor Tape::watch(const Tensor& x) {
  Tensor watched = trace_.record(def_of(Op::identity), std::span(&x, 1), {}).front();
  watched_.push_back(impl_of(watched).value);
  return watched;
}

void Tape::end() {
  // With no enclosing tape, nothing needs a record of the backward pass.
  if (own_trace_) own_trace_->stop();
  if (!end_node_) end_node_ = trace_.graph().nodes.size();
}

void Tape::keep() {
  end();
  is_kept_ = true;
}

std::vector<Tensor> Tape::backward(TensorSpan outputs, TensorSpan cotangents) {
  if (!own_trace_ && !Trace::is_open(trace_id_)) {
    fail(
        "vjp: this pullback escaped from the transform that it was made in; call it there, and return what "
        "it gives");
  }
  const auto as_recorded = autocast(DType::f32);
  end();
  mark_active_values();

  for (size_t i = 0; i < outputs.size(); ++i) {
    const auto value = trace_.find(outputs[i]);
    if (value && is_active(*value) && cotangents[i].defined()) accumulate(*value, cotangents[i], false);
  }
  for (size_t position = *end_node_; position-- > first_node_;) {
    const Node node = trace_.graph().nodes[position];  // a copy: the rules add nodes
    pull_back(node);
    if (!own_trace_ || is_kept_) continue;
    for (const ValueId output : node.outputs()) own_trace_->release(output);
  }

  std::vector<Tensor> gradients;
  gradients.reserve(watched_.size());
  for (const ValueId value : watched_) gradients.push_back(std::move(slot(value).cotangent));
  return gradients;
}

void Tape::mark_active_values() {
  const Graph& graph = trace_.graph();
  slots_.assign(graph.values.size() - first_value_, {});
  for (const ValueId value : watched_) slot(value).is_active = true;
  for (size_t position = first_node_; position < *end_node_; ++position) {
    const Node& node = graph.nodes[position];
    if (node.op->blocks_gradient) continue;
    if (std::ranges::none_of(node.inputs, [&](ValueId input) { return is_active(input); })) continue;
    for (const ValueId output : node.outputs())
      slot(output).is_active = is_floating(graph.values[output].dtype);
  }
}

void Tape::accumulate(ValueId value, const Tensor& cotangent, bool is_masked) {
  slot(value).is_masked = slot(value).is_masked || is_masked;
  const Tensor share = sum_to(cotangent, Shape(trace_.graph().values[value].shape));
  Tensor& total = slot(value).cotangent;
  total = total.defined() ? total + share : share;
}

void Tape::pull_back(const Node& node) {
  SmallVector<bool, 8> wanted;
  for (const ValueId input : node.inputs) wanted.push_back(is_active(input));
  const auto has_cotangent = [&](ValueId output) { return slot(output).cotangent.defined(); };
  if (std::ranges::count(wanted, true) == 0 || std::ranges::none_of(node.outputs(), has_cotangent)) return;

  Tensors inputs;
  Tensors outputs;
  Tensors cotangents;
  for (const ValueId input : node.inputs) inputs.push_back(trace_.tensor(input));
  for (const ValueId output : node.outputs()) {
    outputs.push_back(trace_.tensor(output));
    cotangents.push_back(std::move(slot(output).cotangent));
  }
  const OpDef& op = *node.op;
  const bool is_pointwise = op.kind == OpKind::elementwise || op.is_pointwise;
  const bool keeps_zeros =
      is_pointwise || op.kind == OpKind::view || op.kind == OpKind::copy || op.kind == OpKind::reduction;
  const bool is_masked = keeps_zeros && std::ranges::any_of(node.outputs(), [&](ValueId output) {
                           return slot(output).is_masked;
                         });

  Observer* observer = ScopedObserver::current();
  if (observer != nullptr) observer->differentiating(&op, outputs.data());
  Tensors results =
      apply_rule(op, {span_of(inputs), span_of(outputs), span_of(cotangents), span_of(wanted), node.attrs});
  for (size_t i = 0; i < results.size(); ++i) {
    if (!wanted[i] || !results[i].defined()) continue;
    if (is_masked && is_pointwise && op.id != Op::where)
      results[i] = without_masked_nans(results[i], cotangents[0]);
    accumulate(node.inputs[i], results[i], is_masked || op.id == Op::where);
  }
  if (observer != nullptr) observer->differentiating(nullptr, nullptr);
}

}  // namespace weft::detail
