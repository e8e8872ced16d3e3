#include <weft/core/ops.h>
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

}  // namespace

Tape::Tape()
    : trace_(Trace::current() != nullptr ? *Trace::current() : own_trace_.emplace(Trace::Kind::eager)),
      first_node_(trace_.graph().nodes.size()),
      first_value_(static_cast<ValueId>(trace_.graph().values.size())) {}

Tensor Tape::watch(const Tensor& x) {
  Tensor watched = trace_.record(def_of(Op::identity), std::span(&x, 1), {}).front();
  watched_.push_back(impl_of(watched).value);
  return watched;
}

std::vector<Tensor> Tape::backward(TensorSpan outputs, TensorSpan cotangents) {
  // With no enclosing tape, nothing needs a record of the backward pass.
  if (own_trace_) own_trace_->stop();
  const size_t end_node = trace_.graph().nodes.size();
  mark_active_values(end_node);

  for (size_t i = 0; i < outputs.size(); ++i) {
    const auto value = trace_.find(outputs[i]);
    if (value && is_active(*value) && cotangents[i].defined()) accumulate(*value, cotangents[i]);
  }
  for (size_t position = end_node; position-- > first_node_;) {
    const Node node = trace_.graph().nodes[position];  // a copy: the rules add nodes
    pull_back(node);
    if (!own_trace_) continue;
    for (const ValueId output : node.outputs()) own_trace_->release(output);
  }

  std::vector<Tensor> gradients;
  gradients.reserve(watched_.size());
  for (const ValueId value : watched_) gradients.push_back(std::move(slot(value).cotangent));
  return gradients;
}

void Tape::mark_active_values(size_t end_node) {
  const Graph& graph = trace_.graph();
  slots_.resize(graph.values.size() - first_value_);
  for (const ValueId value : watched_) slot(value).is_active = true;
  for (size_t position = first_node_; position < end_node; ++position) {
    const Node& node = graph.nodes[position];
    if (node.op->blocks_gradient) continue;
    if (std::ranges::none_of(node.inputs, [&](ValueId input) { return is_active(input); })) continue;
    for (const ValueId output : node.outputs())
      slot(output).is_active = is_floating(graph.values[output].dtype);
  }
}

void Tape::accumulate(ValueId value, const Tensor& cotangent) {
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
  const Tensors results = apply_rule(
      *node.op, {span_of(inputs), span_of(outputs), span_of(cotangents), span_of(wanted), node.attrs});
  for (size_t i = 0; i < results.size(); ++i) {
    if (wanted[i] && results[i].defined()) accumulate(node.inputs[i], results[i]);
  }
}

}  // namespace weft::detail
