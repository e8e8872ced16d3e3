#include <weft/graph/compiler/kernel_info.h>

#include <algorithm>

namespace weft::detail {
namespace {

constexpr size_t kMostNamedOps = 8;
constexpr size_t kMostShownOperands = 3;

/// The products of every query with every key, and of the weights with the values. What masks hide is
/// counted.
int64_t attention_flops(TypeSpan inputs) {
  const Shape& query = inputs[0].shape;  // [batch, queries, heads, width]
  const Shape& value = inputs[2].shape;  // [batch, keys, key heads, width]
  return 2 * query.slice(0, -1).elements() * value[1] * (query[-1] + value[-1]);
}

/// The leading terms for LAPACK's algorithms (Golub and Van Loan, "Matrix Computations"). Those of eigh and
/// svd, which iterate, are typical.
int64_t linear_algebra_flops(Op op, TypeSpan inputs) {
  const Shape& a = inputs[0].shape;
  const int64_t k = std::min(a[-2], a[-1]);
  const int64_t cubes = a.slice(0, -2).elements() * k * k * k;
  const int64_t substitution = inputs.back().shape.elements() * k;
  switch (op) {
    case Op::eigh: return cubes * 14 / 3;
    case Op::qr:
      return a[-2] < a[-1] ? 2 * a.elements() * k + cubes * 2 / 3 : 4 * a.elements() * k - cubes * 4 / 3;
    case Op::svd: return 6 * a.elements() * k + 8 * cubes;
    case Op::cholesky: return cubes / 3;
    case Op::solve: return cubes * 2 / 3 + 2 * substitution;
    default: return substitution;
  }
}

int64_t flops_of(const OpDef& op, const Attrs& attrs, TypeSpan inputs, TypeSpan outputs) {
  switch (op.id) {
    case Op::matmul:
      return 2 * outputs[0].shape.elements() *
             inputs[0].shape[std::get<MatmulAttrs>(attrs).transpose_a ? -2 : -1];
    case Op::eigh:
    case Op::qr:
    case Op::svd:
    case Op::cholesky:
    case Op::solve:
    case Op::triangular_solve: return linear_algebra_flops(op.id, inputs);
    case Op::gram: return inputs[0].shape.elements() * (outputs[0].shape[-1] + 1);
    // Each element of y meets one row of the weight.
    case Op::conv: return 2 * outputs[0].shape.elements() * inputs[1].shape.slice(1).elements();
    case Op::conv_data_gradient: return 2 * inputs[0].shape.elements() * inputs[1].shape.slice(1).elements();
    case Op::conv_weight_gradient:
      return 2 * inputs[0].shape.elements() * outputs[0].shape.slice(1).elements();
    case Op::attention: return attention_flops(inputs);
    // The forward pass has two products. This one computes the scores again, and four gradients.
    case Op::attention_backward: return attention_flops(inputs.subspan(3)) * 5 / 2;
    default: break;
  }
  if (op.kind == OpKind::elementwise) return outputs[0].shape.elements();
  return op.kind == OpKind::reduction ? inputs[0].shape.elements() : 0;
}

KernelInfo op_info(const OpDef& op, const Attrs& attrs, TypeSpan inputs, TypeSpan outputs) {
  if (op.kind == OpKind::elementwise) inputs = outputs;  // as for a loop
  const TypeSpan shown = inputs.first(std::min(inputs.size(), kMostShownOperands));
  return {std::string(op.name), concat(join(shown), shown.size() < inputs.size() ? ", ..." : ""),
          flops_of(op, attrs, inputs, outputs)};
}

std::string loop_name(const Step& step) {
  if (step.fused.empty()) return step.inputs.empty() ? "fill" : "copy";
  std::vector<std::string_view> names;
  for (const Op op : step.fused) {
    if (std::ranges::find(names, def_of(op).name) == names.end()) names.push_back(def_of(op).name);
  }
  if (names.size() > kMostNamedOps) {
    names.erase(names.begin() + kMostNamedOps - 1, names.end() - 1);
    names.insert(names.end() - 1, "...");
  }
  return join(names, "+");
}

TensorTypes types_of(std::span<const View> views) {
  TensorTypes types;
  for (const View& view : views) types.push_back(view.type());
  return types;
}

}  // namespace

KernelInfo info_of(const Step& step) {
  if (!step.kernel)
    return op_info(*step.op, step.attrs, span_of(types_of(step.inputs)), span_of(types_of(step.outputs)));
  const TensorType type = step.outputs.back().type();
  return {loop_name(step), to_string(type), std::ssize(step.fused) * type.shape.elements()};
}

KernelInfo info_of(const Graph& graph, const Node& node) {
  return op_info(*node.op, node.attrs, span_of(graph.types_of(span_of(node.inputs))),
                 std::span(graph.values).subspan(node.first_output, node.output_count));
}

}  // namespace weft::detail
