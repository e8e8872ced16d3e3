#include <weft/core/autocast.h>
#include <weft/core/ir/eager.h>
#include <weft/core/ir/observer.h>
#include <weft/core/ir/op.h>
#include <weft/core/ir/trace.h>
#include <weft/core/ops/arithmetic.h>
#include <weft/core/ops/families.h>

#include <algorithm>
#include <array>

namespace weft::detail {

const OpDef& def_of(Op op) {
  static const auto table = [] {
    std::array<const OpDef*, kOpCount> defs{};
    for (const auto family : kFamilies) {
      for (const OpDef& def : family()) defs.at(static_cast<size_t>(def.id)) = &def;
    }
    return defs;
  }();
  return *table[static_cast<size_t>(op)];
}

bool has_effect(const OpDef& op, const Attrs& attrs) {
  return op.kind == OpKind::effect || op.kind == OpKind::collective ||
         std::ranges::any_of(subgraphs_of(attrs), &Subgraph::has_effect);
}

bool can_fail(const OpDef& op, const Attrs& attrs) {
  return op.checks_values || std::ranges::any_of(subgraphs_of(attrs), &Subgraph::can_fail);
}

Tensors joined(std::initializer_list<TensorSpan> parts) {
  Tensors all;
  for (const TensorSpan part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

TensorTypes types_of(TensorSpan tensors) {
  TensorTypes types;
  types.reserve(tensors.size());
  for (const Tensor& tensor : tensors) types.push_back(type_of(tensor));
  return types;
}

TensorTypes infer_types(const OpDef& op, TensorSpan inputs, const Attrs& attrs) {
  SmallVector<TensorType, 16> types;
  types.reserve(inputs.size());
  for (const Tensor& input : inputs) types.push_back(type_of(input));
  TensorTypes results = op.infer(op.name, span_of(types), attrs);
  for (const TensorType& result : results) check_sizes(op.name, result.shape);
  return results;
}

Device device_of(std::string_view op, TensorSpan inputs) {
  if (inputs.empty()) return default_device();
  const Device device = inputs.front().device();
  for (const Tensor& input : inputs) {
    if (input.device() != device) {
      fail(op, ": ", type_of(inputs.front()), " is on ", device, " but ", type_of(input), " is on ",
           input.device(), "; move one with to(tensor, device)");
    }
  }
  return device;
}

Tensors apply_op(const OpDef& op, TensorSpan inputs, const Attrs& attrs) {
  if (Observer* observer = ScopedObserver::current()) [[unlikely]] {
    const ScopedObserver unobserved(nullptr);
    Tensors outputs = apply_op(op, inputs, attrs);
    observer->applied(op, inputs, span_of(outputs));
    return outputs;
  }
  Trace* trace = Trace::current();
  return trace != nullptr ? trace->apply(op, inputs, attrs) : run_eagerly(op, inputs, attrs);
}

Tensor emit(Op op, std::initializer_list<Tensor> inputs, const Attrs& attrs) {
  return std::move(apply_op(def_of(op), inputs, attrs).front());
}

Tensors decompose(const OpDef& op, TensorSpan inputs, const Attrs& attrs) {
  const DeviceScope scope(device_of(op.name, inputs));
  const auto as_recorded = autocast(DType::f32);
  const auto is_half = [](const Tensor& x) { return widen_half(x.dtype()) != x.dtype(); };
  if (!subgraphs_of(attrs).empty() || std::ranges::none_of(inputs, is_half)) {
    return op.decomposition(inputs, attrs);
  }

  Tensors widened;
  for (const Tensor& input : inputs) widened.push_back(cast(input, widen_half(input.dtype())));
  Tensors results = apply_op(op, span_of(widened), attrs);
  const TensorTypes types = infer_types(op, inputs, attrs);
  for (size_t i = 0; i < results.size(); ++i) results[i] = cast(results[i], types[i].dtype);
  return results;
}

}  // namespace weft::detail
