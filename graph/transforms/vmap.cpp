#include <weft/core/ops.h>
#include <weft/graph/compiler/simplify.h>
#include <weft/graph/transforms/batching.h>
#include <weft/graph/transforms/traced_body.h>
#include <weft/graph/transforms/vmap.h>

#include <algorithm>
#include <unordered_map>

namespace weft::detail {
namespace {

class Vmap {
 public:
  Vmap(std::span<const TreeRef> arguments, const VmapOptions& options) : options_(options) {
    if (!options.in_axes.empty() && options.in_axes.size() != arguments.size()) {
      fail("vmap: in_axes has ", options.in_axes.size(), " entries for ", arguments.size(),
           " arguments; give one for each");
    }
    if (!options.in_axes.empty()) require_ties_mapped_alike(arguments);
  }

  Outcome run(Body body) {
    const auto stand_in_type = [&](size_t argument, const Tensor& leaf) { return per_lane(argument, leaf); };
    const TracedBody traced =
        trace_body(body, {.transform = "vmap", .stand_in_type = stand_in_type, .has_lanes = true});
    if (!lanes_) fail("vmap: no argument has a tensor to map over; pass one, with an axis in in_axes");

    const DeviceScope scope(traced.device);
    Tensors mapped;
    std::vector<VariableCellPtr> cells;
    for (const auto& [argument, value, cell] : traced.arguments) {
      mapped.push_back(value.defined() ? moveaxis(value, *axis_of(argument), 0) : arange(*lanes_));
      cells.push_back(cell);
    }
    traced.require_no_assigned_alias("vmap", cells);
    const Tensors inputs = traced.inputs_for(span_of(mapped));
    Flags is_mapped(inputs.size());
    std::fill_n(is_mapped.begin(), mapped.size(), true);
    Batch outputs = evaluate_batched(merge_extensions(traced.graph.graph()), {inputs, is_mapped, *lanes_});

    for (size_t i = 0; i < traced.result_count(); ++i) {
      resolve_axis("vmap's out_axis", options_.out_axis, outputs.lifted(i).shape());
      outputs.tensors[i] = moveaxis(outputs.lifted(i), 0, options_.out_axis);
    }
    for (size_t output = traced.result_count(); const size_t input : traced.assigned) {
      outputs.tensors[output] = assigned_value(traced, input, outputs, output);
      ++output;
    }
    return traced.outcome(span_of(traced.assign_from(outputs.tensors, cells)));
  }

 private:
  std::optional<int> axis_of(size_t argument) const {
    return options_.in_axes.empty() ? 0 : options_.in_axes[argument];
  }

  /// Tied variables have one stand-in.
  void require_ties_mapped_alike(std::span<const TreeRef> arguments) const {
    std::unordered_map<VariableCellPtr, size_t> first_holders;
    for (size_t argument = 0; argument < arguments.size(); ++argument) {
      for (const VariableCellPtr& cell : TreeValues(arguments[argument]).cells) {
        const size_t first = first_holders.try_emplace(cell, argument).first->second;
        if (cell == nullptr || axis_of(first) == axis_of(argument)) continue;
        fail("vmap: arguments ", first, " and ", argument,
             " hold a tied variable, but differ in in_axes; map both alike, or pass its value");
      }
    }
  }

  std::optional<TensorType> per_lane(size_t argument, const Tensor& leaf) {
    const auto given = axis_of(argument);
    if (!given) return std::nullopt;
    const Shape& shape = leaf.shape();
    if (*given < -shape.rank() || *given >= shape.rank()) {
      fail("vmap: argument ", argument, " has a tensor of shape ", shape, ", with no axis ", *given,
           " to map; to share the argument between lanes, give it std::nullopt in in_axes");
    }
    if (lanes_ && shape[*given] != *lanes_) {
      fail("vmap: argument ", argument, " has a tensor of shape ", shape, ", but an earlier one made ",
           *lanes_, " lanes; all mapped axes must be equal");
    }
    lanes_ = shape[*given];
    const int axis = resolve_axis("vmap", *given, shape);
    return TensorType{shape.slice(0, axis).followed_by(shape.slice(axis + 1)), leaf.dtype()};
  }

  Tensor assigned_value(const TracedBody& traced, size_t input, const Batch& outputs, size_t output) const {
    if (input < traced.arguments.size())
      return moveaxis(outputs.lifted(output), 0, *axis_of(traced.arguments[input].argument));
    const Tensor& value = outputs.tensors[output];
    if (!outputs.varies[output]) return value;
    const VariableCellPtr& cell = traced.variables[input - traced.arguments.size()];
    // Lanes that took different branches drew different numbers of keys. The stream moves past all of them.
    if (std::ranges::count(traced.counters, cell) > 0) {
      return max(concatenate({expand_dims(CellScope::current().read(cell), 0), value}), 0);
    }
    fail("vmap: a ", type_of(cell->value),
         " variable that the lanes share was assigned a different value in each; ",
         "return the value and reduce it outside, or pass the module as a mapped argument");
  }

  const VmapOptions& options_;
  std::optional<int64_t> lanes_;
};

}  // namespace

Outcome run_vmap(std::span<const TreeRef> arguments, Body body, const VmapOptions& options) {
  return Vmap(arguments, options).run(body);
}

}  // namespace weft::detail
