#include <weft/graph/compiler/kernel_ops.h>
#include <weft/graph/compiler/loop_builder.h>

#include <algorithm>

namespace weft::detail {

bool LoopBuilder::has(ValueId value) const {
  return std::ranges::find(values_, value, &std::pair<ValueId, Expr>::first) != values_.end();
}

Expr LoopBuilder::expr_of(ValueId value) const {
  return std::ranges::find(values_, value, &std::pair<ValueId, Expr>::first)->second;
}

void LoopBuilder::load(ValueId value, const View& view) {
  step_.inputs.push_back(view.broadcast(shape_));
  values_.emplace_back(value, unpack(builder_.load(view.dtype, view.buffer == kCountingBuffer), view.dtype));
}

void LoopBuilder::compute(const Node& node) {
  SmallVector<Expr, 4> args;
  for (const ValueId input : node.inputs) args.push_back(expr_of(input));
  const DType from = graph_.values[node.inputs.back()].dtype;
  const DType to = graph_.values[node.first_output].dtype;
  values_.emplace_back(node.first_output, expand_elementwise(node.op->id, span_of(args), from, to));
  step_.fused.push_back(node.op->id);
}

void LoopBuilder::store(ValueId value, const View& destination) {
  step_.outputs.push_back(destination.broadcast(shape_));
  builder_.store(destination.dtype, pack(expr_of(value), destination.dtype));
}

Step LoopBuilder::finish(std::optional<Reduction> reduction) {
  static constexpr std::array kReducers{Op::reduce_sum, Op::reduce_prod, Op::reduce_max, Op::reduce_min};
  if (reduction) step_.fused.push_back(kReducers.at(static_cast<size_t>(*reduction)));
  step_.kernel = std::make_shared<const Kernel>(builder_.finish(reduction));
  return std::move(step_);
}

Step fill_with_identity(Reduction reduction, const View& destination) {
  KernelBuilder builder;
  builder.store(destination.dtype, builder.constant(destination.dtype, identity_of(reduction)));
  return {.kernel = std::make_shared<const Kernel>(builder.finish()), .outputs = {destination}};
}

}  // namespace weft::detail
