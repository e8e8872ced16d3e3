#include <weft/core/ops.h>
#include <weft/core/ops/control.h>
#include <weft/graph/compiler/simplify.h>
#include <weft/graph/transforms/custom_vjp.h>
#include <weft/graph/transforms/supervise.h>
#include <weft/graph/transforms/traced_body.h>

namespace weft::detail {
namespace {

/// The tensors of a tree, undefined ones too.
std::vector<Tensor> all_tensors_of(TreeRef tree) {
  struct Collector final : Visitor {
    std::vector<Tensor> tensors;
    void tensor(const Tensor& tensor, const Path& /*path*/) override { tensors.push_back(tensor); }
  } collector;
  tree.walk(collector);
  return std::move(collector.tensors);
}

Tensors checked_cotangents(TreeRef returned, TreeRef arguments) {
  const std::vector<Tensor> given = all_tensors_of(returned);
  const std::vector<Tensor> primals = all_tensors_of(arguments);
  if (given.size() != primals.size()) {
    fail("custom_vjp: the backward function returned ", given.size(), " tensors, but the arguments hold ",
         primals.size(), "; return one cotangent for each, with Tensor() for those that have none");
  }
  Tensors cotangents;
  for (size_t i = 0; i < primals.size(); ++i) {
    if (!primals[i].defined()) continue;
    if (given[i].defined() && type_of(given[i]) != type_of(primals[i])) {
      fail("custom_vjp: cotangent ", i, " is ", type_of(given[i]), ", but must be ", type_of(primals[i]),
           " like its argument");
    }
    cotangents.push_back(given[i].defined() ? given[i] : zeros_like(primals[i]));
  }
  return cotangents;
}

}  // namespace

// No gradient reaches the forward function where it first runs. The captures get theirs from a second run,
// inside the rule, which under jit simplifies away. That run and the backward function see the arguments and
// results with their gradients attached, so derivatives of any order are right.
Outcome run_custom_vjp(TreeRef arguments, Body forward, CustomBackward backward) {
  require_plain("custom_vjp", "an argument", arguments);
  const TracedBody traced = trace_body(forward, {"custom_vjp"});
  const std::vector<Tensor> primals = tensors_of(arguments);
  const Tensors captures = traced.inputs_for({});
  Tensors results = traced.run(primals);
  for (Tensor& result : results) result = stop_gradient(result);

  const size_t count = results.size();
  const auto rule = [&](TensorSpan inputs) {
    const TensorSpan given = inputs.subspan(2 * count);
    const ReadOnlyVariables read_only("custom_vjp's backward function");
    const TracedResult returned =
        backward(given, traced.outcome(inputs.subspan(count, count)), traced.outcome(inputs.first(count)));
    const Tensors cotangents = checked_cotangents(returned.tree, arguments);
    const Tensors again =
        evaluate(remove_effects(traced.graph.graph()), span_of(joined({given, span_of(captures)})));
    return joined({span_of(cotangents), span_of(again).first(count)});
  };
  return traced.outcome(span_of(apply_custom_gradient(span_of(results), primals, rule)));
}

}  // namespace weft::detail
