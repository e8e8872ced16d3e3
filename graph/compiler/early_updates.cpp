#include <weft/graph/compiler/early_updates.h>
#include <weft/graph/compiler/overlap.h>
#include <weft/graph/compiler/stage_timer.h>
#include <weft/graph/compiler/step_order.h>

#include <algorithm>
#include <unordered_map>
#include <utility>

namespace weft::detail {
namespace {

// Small variables lie side by side, and one pass over them all is faster than many short ones.
constexpr int64_t kLeastMovedBytes = 128 << 10;

/// The gradient of a lookup scatters by the indices that the lookup has checked. If that counted as a check,
/// no variable could be written until an embedding's gradient, the last of the backward pass.
void excuse_repeated_checks(Program& program) {
  static const OpDef unfailing_scatter_add = [] {
    OpDef op = def_of(Op::scatter_add);
    op.checks_values = false;
    return op;
  }();
  std::unordered_map<BufferId, const Step*> lookups;  // the latest, by the buffer of its indices
  for (Step& step : program.steps) {
    if (step.op == nullptr) continue;
    if (step.op->id == Op::gather) lookups[step.inputs[1].buffer] = &step;
    if (step.op->id != Op::scatter_add) continue;
    const Step* lookup = lookups[step.inputs[1].buffer];
    if (lookup != nullptr && lookup->attrs == step.attrs && lookup->inputs[1] == step.inputs[1] &&
        lookup->inputs[0].shape == step.inputs[0].shape)
      step.op = &unfailing_scatter_add;
  }
}

/// For each buffer that is a donated output, the input whose place it takes; otherwise -1.
std::vector<BufferId> replaced_inputs(const Program& program, std::span<const Donation> donations) {
  std::vector<BufferId> by_position(program.buffers.size(), -1);
  for (const Donation& donation : donations) by_position[donation.output] = donation.input;
  std::vector<BufferId> inputs(program.buffers.size());
  std::ranges::transform(program.buffers, inputs.begin(), [&](const BufferInfo& buffer) {
    return buffer.role == BufferInfo::Role::output ? by_position[buffer.position] : -1;
  });
  return inputs;
}

}  // namespace

void update_early(Program& program, std::span<const Donation> donations) {
  const auto is_large = [&](BufferId buffer) { return program.buffers[buffer].bytes >= kLeastMovedBytes; };
  if (std::ranges::none_of(donations, is_large, &Donation::input) ||
      std::ranges::any_of(program.steps, is_collective))
    return;
  const StageTimer timer(&StageSeconds::plan);
  excuse_repeated_checks(program);
  const std::vector<BufferId> replaced = replaced_inputs(program, donations);

  // The order must still let the planner write in place: after the checks, and after the old value's readers.
  StepOrder order(program, [](const Step& step) { return step.kernel != nullptr; });
  std::vector<SmallVector<StepId, 4>> readers(program.buffers.size());
  std::vector<StepId> updates;
  StepId last_check = kNoStep;
  for (StepId id = 0; const Step& step : program.steps) {
    for (const View& view : step.inputs) {
      if (view.buffer != kCountingBuffer) readers[view.buffer].push_back(id);
    }
    for (const View& view : step.outputs) {
      if (replaced[view.buffer] < 0) continue;
      order.keep_after(id, last_check);
      for (const StepId reader : std::exchange(readers[replaced[view.buffer]], {}))
        order.keep_after(id, reader);
      if (step.kernel && is_large(view.buffer)) updates.push_back(id);
    }
    if (step.op != nullptr && can_fail(*step.op, step.attrs)) last_check = id;
    ++id;
  }

  std::vector<Step> given = std::exchange(program.steps, {});
  program.steps.reserve(given.size());
  for (const StepId id : order.hoisting(std::move(updates))) program.steps.push_back(std::move(given[id]));
}

}  // namespace weft::detail
