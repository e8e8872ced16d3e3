#include <weft/core/sanitizers.h>
#include <weft/graph/transforms/body.h>
#include <weft/graph/transforms/replay.h>

#include <atomic>
#include <utility>

namespace weft::detail {
namespace {

/// A use count is read without ordering, so writes must still be put after the reads of a thread that has
/// only just dropped its copy.
bool may_overwrite(const Tensor& tensor) {
  if (!TensorAccess::is_sole_owner(tensor)) return false;
  if constexpr (kThreadSanitizer) {
    // It does not follow fences. Dropping a copy orders as much, but costs more.
    [[maybe_unused]] const std::pair copies(tensor, impl_of(tensor).buffer);
  } else {
    std::atomic_thread_fence(std::memory_order_acquire);
  }
  return true;
}

}  // namespace

std::optional<std::string_view> Replayer::bind(const Bindings& bindings, const SignatureReader& arguments) {
  release();
  for (const CapturedVariable& captured : bindings.variables) {
    VariableCellPtr cell = captured.lock();
    if (!cell) return "a captured variable was moved, replaced or destroyed";
    if (type_of(cell->value) != captured.type || cell->value.device() != bindings.device) {
      return "a captured variable changed its shape, dtype or device";
    }
    if (arguments.input_of(*cell) != captured.argument)
      return "a captured variable became or ceased to be an argument";
    if (!captured.argument) captured_.push_back(std::move(cell));
  }
  for (const CapturedMode& captured : bindings.modes) {
    const ModeCellPtr& cell = modes_.emplace_back(captured.lock());
    if (!cell) return "a captured module was moved, replaced or destroyed";
    if (cell->mode != captured.before) return "a captured module's mode changed";
    if (arguments.position_of(*cell) != captured.argument)
      return "a captured module became or ceased to be an argument";
  }
  return std::nullopt;
}

void Replayer::place_inputs(const Bindings& bindings, const SignatureReader& arguments) {
  addresses_.clear();
  cells_.clear();
  const auto place = [&](const Tensor& tensor, VariableCell* cell) {
    addresses_.push_back(data_of("jit", cell != nullptr ? cell->checked_value() : tensor));
    cells_.push_back(cell);
  };
  for (const auto& [tensor, cell] : arguments.inputs()) place(*tensor, cell);
  for (const VariableCellPtr& cell : captured_) place(cell->value, cell.get());
  for (const Tensor& constant : bindings.constants) addresses_.push_back(data_of("jit", constant));
}

void Replayer::place_outputs(const Bindings& bindings) {
  const auto allocate = [&](const TensorType& type) {
    addresses_.push_back(data_of("jit", outputs_.emplace_back(allocate_tensor(type, bindings.device))));
  };
  for (const TensorType& type : bindings.result_types) allocate(type);
  for (const Donation& donation : bindings.donations) {
    const Tensor& old = cells_[donation.input]->value;
    if (may_overwrite(old)) {
      outputs_.emplace_back();
      addresses_.push_back(addresses_[donation.input]);
    } else {
      allocate(type_of(old));
    }
  }
}

void Replayer::run(const Bindings& bindings, const SignatureReader& arguments, const Executable& executable,
                   void* arena, FunctionRef<void(const void*, Rebuilder&)> deliver) {
  place_inputs(bindings, arguments);
  place_outputs(bindings);
  try {
    executable.run(addresses_, arena);
  } catch (const ValueError&) {
    throw;
  } catch (...) {
    // Those that were not written in place are intact, but they belong to the same half-finished update.
    for (const Donation& donation : bindings.donations) cells_[donation.input]->is_lost = true;
    throw;
  }

  for (const auto& [input, output] : bindings.donations) {
    if (outputs_[output].defined()) cells_[input]->value = std::move(outputs_[output]);
  }
  for (const auto& [position, mode] : bindings.mode_changes) arguments.modes()[position]->mode = mode;
  for (size_t i = 0; i < modes_.size(); ++i) {
    if (bindings.modes[i].after != bindings.modes[i].before) modes_[i]->mode = bindings.modes[i].after;
  }
  LeafReplacer builder(outputs_);
  deliver(bindings.result.tree.object, builder);
}

void Replayer::release() {
  captured_.clear();
  modes_.clear();
  outputs_.clear();
}

}  // namespace weft::detail
