#include <weft/core/ops/arithmetic.h>
#include <weft/graph/module/cell.h>
#include <weft/graph/module/convert.h>
#include <weft/graph/module/leaves.h>

#include <algorithm>

namespace weft::detail {

Tensor DeviceMover::tensor(const Tensor& original) {
  return original.defined() ? to(original, device_) : original;
}

Tie DeviceMover::first_copy(const Variable& original) {
  return VariableAccess::make(to(original.value(), device_));
}

LeafCaster::LeafCaster(TreeRef tree, DType dtype, const Filter& filter) : dtype_(dtype) {
  if (!is_floating(dtype)) fail("cast: a model cannot be cast to ", dtype, "; choose bf16, f16, f32 or f64");
  for (const Leaf& leaf : leaves_of(tree)) {
    if (is_floating(leaf.stored().dtype()) && leaf.is_chosen_by(filter)) chosen_.push_back(&leaf.stored());
  }
  std::ranges::sort(chosen_);
}

Tensor LeafCaster::converted(const Tensor& stored, const Tensor& value) const {
  return std::ranges::binary_search(chosen_, &stored) ? cast(value, dtype_) : value;
}

Tensor LeafCaster::tensor(const Tensor& original) { return converted(original, original); }

Tie LeafCaster::first_copy(const Variable& original) {
  return VariableAccess::make(converted(VariableAccess::cell(original)->value, original.value()));
}

}  // namespace weft::detail
