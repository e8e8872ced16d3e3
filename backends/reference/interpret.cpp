#include <weft/backends/reference/interpret.h>
#include <weft/backends/reference/kernels.h>
#include <weft/backends/reference/linalg.h>
#include <weft/core/communicator.h>
#include <weft/core/ops/effects.h>
#include <weft/graph/compiler/kernel_info.h>

#include <algorithm>

namespace weft::detail::reference {
namespace {

using Arrays = std::vector<Array>;

/// Runs a primitive that has one output.
Array run_primitive(const Node& node, Operands in, const TensorType& type) {
  const Op op = node.op->id;
  const Attrs& attrs = node.attrs;
  if (node.op->kind == OpKind::elementwise) return elementwise(op, in, type);
  if (node.op->kind == OpKind::reduction) return reduce(op, *in[0], type);
  switch (op) {
    case Op::identity:
    case Op::stop_gradient:
    case Op::reshape: return {type, in[0]->data()};
    case Op::broadcast: return broadcast(*in[0], type.shape);
    case Op::transpose: return transpose(*in[0], std::get<AxesAttrs>(attrs).axes, type);
    case Op::slice: return slice(*in[0], std::get<WindowAttrs>(attrs));
    case Op::iota: return iota(type);
    case Op::concatenate: return concatenate(in, std::get<PartsAttrs>(attrs).axis, type);
    case Op::update_slice: return update_slice(*in[0], *in[1], std::get<WindowAttrs>(attrs));
    case Op::matmul: return matmul(in, std::get<MatmulAttrs>(attrs), type);
    case Op::conv:
    case Op::conv_data_gradient:
    case Op::conv_weight_gradient: return convolution(op, in, std::get<ConvAttrs>(attrs), type);
    case Op::gather: return gather(*in[0], *in[1], std::get<IndexAttrs>(attrs).kind);
    case Op::scatter_add: return scatter_add(*in[0], *in[1], *in[2], std::get<IndexAttrs>(attrs).kind);
    case Op::scatter: return scatter(*in[0], *in[1], *in[2]);
    case Op::check_indices: return check_indices(*in[0], std::get<BoundAttrs>(attrs));
    case Op::cumsum: return cumsum(*in[0]);
    case Op::argsort: return argsort(*in[0], std::get<SortAttrs>(attrs), type);
    default: fail_no_kernel(op, type.dtype);
  }
}

Arrays copies_of(Operands operands) {
  Arrays copies;
  for (const Array* operand : operands) copies.push_back(*operand);
  return copies;
}

Arrays run_cond(const CondAttrs& attrs, Operands in) {
  return interpret((in[0]->get<bool>(0) ? attrs.if_true : attrs.if_false).graph(), copies_of(in.subspan(1)));
}

Arrays run_while(const WhileAttrs& attrs, Operands in) {
  Arrays state = copies_of(in);
  while (interpret(attrs.condition.graph(), state).front().get<bool>(0)) {
    std::ranges::move(interpret(attrs.body.graph(), state), state.begin());
  }
  state.resize(attrs.body.graph().outputs.size());
  return state;
}

Arrays run_scan(const ScanAttrs& attrs, Operands in, TypeSpan types) {
  const Graph& body = attrs.body.graph();
  Arrays inputs = copies_of(in);
  Arrays outputs(types.begin(), types.end());
  for (int64_t turn = 0; turn < attrs.length; ++turn) {
    const int64_t entry = attrs.reverse ? attrs.length - 1 - turn : turn;
    for (size_t i = attrs.carries; i < attrs.carries + attrs.sequences; ++i) {
      const TensorType& type = body.values[body.inputs[i]];
      inputs[i] = Array(type, in[i]->data() + entry * type.bytes());
    }
    const Arrays results = interpret(body, inputs);
    std::copy_n(results.begin(), attrs.carries, inputs.begin());
    for (size_t i = attrs.carries; i < results.size(); ++i) {
      const int64_t size = results[i].size();
      for (int64_t k = 0; k < size; ++k) outputs[i].copy_element(entry * size + k, results[i], k);
    }
  }
  std::copy_n(inputs.begin(), attrs.carries, outputs.begin());
  return outputs;
}

Arrays run_collective(const Graph& graph, const Node& node, Operands in) {
  Collective collective{node.op->id, std::get<CollectiveAttrs>(node.attrs)};
  if (node.op->id == Op::barrier) {
    communicator().run(collective, nullptr, nullptr);
    return {};
  }
  collective.input = graph.values[node.inputs[0]];
  const TensorType& type = graph.values[node.first_output];
  std::vector<std::byte> result(type.bytes());
  communicator().run(collective, in[0]->data(), result.data());
  return {Array(type, result.data())};
}

Arrays run_node(const Graph& graph, const Node& node, Operands in) {
  const auto types = std::span(graph.values).subspan(node.first_output, node.output_count);
  if (node.op->kind == OpKind::effect) {
    std::vector<const void*> elements;
    for (const Array* operand : in) elements.push_back(operand->data());
    perform_effect(node.op->id, node.attrs, span_of(graph.types_of(span_of(node.inputs))), elements);
    return {};
  }
  if (node.op->kind == OpKind::collective) return run_collective(graph, node, in);
  switch (node.op->id) {
    case Op::split: return split(*in[0], std::get<PartsAttrs>(node.attrs));
    case Op::eigh:
    case Op::qr:
    case Op::svd:
    case Op::cholesky:
    case Op::solve:
    case Op::triangular_solve: return linear_algebra(node.op->id, node.attrs, in, types);
    case Op::cond: return run_cond(std::get<CondAttrs>(node.attrs), in);
    case Op::while_loop: return run_while(std::get<WhileAttrs>(node.attrs), in);
    case Op::scan: return run_scan(std::get<ScanAttrs>(node.attrs), in, types);
    default: break;
  }
  Arrays results;
  results.push_back(run_primitive(node, in, types[0]));
  return results;
}

}  // namespace

Arrays interpret(const Graph& graph, Arrays inputs) {
  std::vector<int64_t> uses_left(graph.values.size());
  for (const Node& node : graph.nodes) {
    for (const ValueId id : node.inputs) ++uses_left[id];
  }
  for (const ValueId id : graph.outputs) ++uses_left[id];

  Arrays values(graph.values.size());
  for (size_t i = 0; i < inputs.size(); ++i) values[graph.inputs[i]] = std::move(inputs[i]);
  const auto addresses_of = [&](const auto& ids) {
    std::vector<const Array*> operands;
    operands.reserve(ids.size());
    for (const ValueId id : ids) operands.push_back(&values[id]);
    return operands;
  };
  KernelLog* const log = KernelLog::current();
  for (const Node& node : graph.nodes) {
    const auto launch = [&] {
      std::ranges::move(run_node(graph, node, addresses_of(node.inputs)), values.begin() + node.first_output);
    };
    if (log == nullptr) {
      launch();
    } else {
      log->record(launch, [&] { return info_of(graph, node); });
    }
    for (const ValueId id : node.inputs) {
      if (--uses_left[id] == 0) values[id] = {};
    }
  }
  return copies_of(addresses_of(graph.outputs));
}

}  // namespace weft::detail::reference
