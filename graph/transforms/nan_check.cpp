#include <weft/core/ir/graph.h>
#include <weft/graph/transforms/nan_check.h>
#include <weft/graph/transforms/supervise.h>

namespace weft::detail {
namespace {

Subgraph with_note_on_checks(const Subgraph& body, const std::string& note) {
  Graph graph = body.graph();
  for (Node& node : graph.nodes) {
    if (node.op->id == Op::check_nan) std::get<MessageAttrs>(node.attrs).message += note;
    std::vector<Subgraph> inner = subgraphs_of(node.attrs);
    for (Subgraph& subgraph : inner) subgraph = with_note_on_checks(subgraph, note);
    node.attrs = with_subgraphs(node.attrs, inner);
  }
  return Subgraph(std::move(graph));
}

}  // namespace

void NanCheck::applied(const OpDef& op, TensorSpan inputs, TensorSpan outputs) {
  const std::string place = gradient_places_.empty() ? last_read_note() : gradient_places_.back();
  const auto check = [&](const Tensor& x, bool needs_check, std::string_view finding) {
    const bool is_new = seen_.try_emplace(&impl_of(x), Seen{x, place}).second;
    if (!is_new || !needs_check || !is_floating(x.dtype())) return;
    const MessageAttrs attrs{concat("check_nans: ", op.name, finding, type_of(x), place)};
    apply_op(def_of(Op::check_nan), std::span(&x, 1), attrs);
  };
  for (const Tensor& input : inputs) check(input, true, " was given a NaN that no op made, in ");
  for (const Tensor& output : outputs) check(output, op.kind != OpKind::view, " made the first NaN, in ");
}

void NanCheck::differentiating(const OpDef* op, const Tensor* output) {
  if (op == nullptr) {
    gradient_places_.pop_back();
    return;
  }
  const auto forward = seen_.find(&impl_of(*output));
  const std::string outer = gradient_places_.empty() ? "" : gradient_places_.back();
  gradient_places_.push_back(
      concat(", for the gradient of ", op->name, forward != seen_.end() ? forward->second.place : outer));
}

Subgraph locate_nan_checks(const Subgraph& body, size_t element) {
  if (ScopedObserver::current() == nullptr) return body;
  const std::string path = CellScope::current().last_read_path();
  return with_note_on_checks(
      body, concat(", in element ", element, " of a scan", path.empty() ? "" : ", which holds ", path));
}

}  // namespace weft::detail
