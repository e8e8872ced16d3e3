#include <weft/graph/compiler/overlap.h>
#include <weft/graph/compiler/step_order.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <ranges>
#include <utility>

namespace weft::detail {
namespace {

/// Has the steps that make a collective's input write to its output's buffer instead.
void work_in_place(Program& program) {
  std::vector<int32_t> reads(program.buffers.size());
  for (const Step& step : program.steps) {
    for (const View& view : step.inputs) {
      if (view.buffer != kCountingBuffer) ++reads[view.buffer];
    }
  }
  std::vector<BufferId> renamed(program.buffers.size());
  std::iota(renamed.begin(), renamed.end(), 0);
  // Backwards, so that a buffer's new name is known before its writers are met.
  for (Step& step : program.steps | std::views::reverse) {
    for (View& view : step.outputs) view.buffer = renamed[view.buffer];
    if (!is_collective(step) || step.inputs.empty()) continue;
    View& input = step.inputs[0];
    const BufferInfo& holder = program.buffers[input.buffer];
    if (holder.role == BufferInfo::Role::temporary && reads[input.buffer] == 1 &&
        holder.bytes == input.type().bytes() && input.type() == step.outputs[0].type())
      input.buffer = renamed[input.buffer] = step.outputs[0].buffer;
  }
}

bool is_movable_collective(const Step& step) { return is_collective(step) && step.op->id != Op::barrier; }

/// An optimizer traces its reductions after the whole backward pass, along with the loops that scale and pack
/// the gradients. So a collective moves up to the last heavy kernel that it depends on.
std::vector<StepId> starting_early(const Program& program) {
  std::vector<StepId> collectives;
  for (StepId id = 0; id < std::ssize(program.steps); ++id) {
    if (is_movable_collective(program.steps[id])) collectives.push_back(id);
  }
  const auto is_movable = [](const Step& step) { return step.kernel || is_movable_collective(step); };
  return StepOrder(program, is_movable).hoisting(std::move(collectives));
}

std::vector<Step> with_awaits(std::vector<Step> given, std::span<const StepId> order) {
  std::vector<Step> steps;
  std::map<BufferId, Step> awaits;  // of the collectives under way, by their results
  for (const StepId id : order) {
    for (const View& view : given[id].inputs) {
      if (auto awaited = awaits.extract(view.buffer)) steps.push_back(std::move(awaited.mapped()));
    }
    steps.push_back(std::move(given[id]));
    if (!is_collective(steps.back())) continue;
    Step await = steps.back();
    await.op = &def_of(Op::await);
    if (await.outputs.empty()) {
      steps.push_back(std::move(await));
    } else {
      const BufferId result = await.outputs[0].buffer;
      awaits.emplace(result, std::move(await));
    }
  }
  for (auto& [buffer, await] : awaits) steps.push_back(std::move(await));
  return steps;
}

}  // namespace

void overlap_collectives(Program& program) {
  if (std::ranges::none_of(program.steps, is_collective)) return;
  work_in_place(program);
  const std::vector<StepId> order = starting_early(program);
  program.steps = with_awaits(std::move(program.steps), order);
}

bool is_collective(const Step& step) { return step.op != nullptr && step.op->kind == OpKind::collective; }

Collective collective_of(const Step& step) {
  return {step.op->id, std::get<CollectiveAttrs>(step.attrs),
          step.inputs.empty() ? TensorType() : step.inputs[0].type()};
}

}  // namespace weft::detail
