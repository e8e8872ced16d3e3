#include <weft/core/ops/control.h>
#include <weft/graph/compiler/loop_operands.h>

#include <algorithm>

namespace weft::detail {

LoopOperands::LoopOperands(const Step& step)
    : inputs_(step.inputs.size()), arena_(inputs_ + step.outputs.size() - 1) {
  for (size_t i = 0; i < carry_count(step.attrs); ++i) carry_bytes_.push_back(step.inputs[i].type().bytes());

  const auto* scan = std::get_if<ScanAttrs>(&step.attrs);
  if (scan == nullptr) return;
  const auto note = [&](size_t operand, const View& view) {
    stepped_.push_back({operand, view.shape.slice(1).elements() * size_of(view.dtype)});
  };
  for (size_t i = scan->carries; i < scan->carries + scan->sequences; ++i) note(i, step.inputs[i]);
  for (size_t i = scan->carries; i + 1 < step.outputs.size(); ++i) note(inputs_ + i, step.outputs[i]);
  if (scan->reverse) {
    first_entry_ = scan->length - 1;
    direction_ = -1;
  }
}

LoopOperands::Addresses LoopOperands::for_condition(const Addresses& addresses, void* answer) const {
  Addresses result(addresses.data(), addresses.data() + inputs_);
  result.push_back(answer);
  return result;
}

void LoopOperands::move_to(int64_t turn, std::byte* const* operands, Addresses& addresses) const {
  for (const auto [operand, entry_bytes] : stepped_)
    addresses[operand] = operands[operand] + (first_entry_ + turn * direction_) * entry_bytes;
}

void LoopOperands::carry_over(Addresses& addresses) const {
  std::copy_n(addresses.data() + inputs_, carry_bytes_.size(), addresses.data());
}

void LoopOperands::finish(const Addresses& addresses,
                          FunctionRef<void(const void* from, void* to, int64_t bytes)> copy) const {
  for (size_t i = 0; i < carry_bytes_.size(); ++i) {
    if (addresses[i] != addresses[inputs_ + i]) copy(addresses[i], addresses[inputs_ + i], carry_bytes_[i]);
  }
}

}  // namespace weft::detail
