#include <weft/graph/compiler/overlap.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <ranges>
#include <utility>

namespace weft::detail {
namespace {

/// A position in the list of steps as it was given.
using StepId = int32_t;
constexpr StepId kNoStep = -1;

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

/// An optimizer traces its reductions after the whole backward pass, along with the loops that scale and pack
/// the gradients. So a collective moves up to the last heavy kernel that it depends on, and takes with it the
/// loops in between. All other steps keep their order, and with it the memory that they need.
class Schedule {
 public:
  explicit Schedule(Program& program)
      : given_(std::exchange(program.steps, {})), steps_(program.steps), is_placed_(given_.size()) {
    find_dependencies(program.buffers.size());
  }

  void run() {
    auto next = movable_collectives_.begin();
    for (StepId now = 0; now < std::ssize(given_); ++now) {
      while (next != movable_collectives_.end() && ready_after_[*next] < now)
        place_with_dependencies(*next++);
      place_with_dependencies(now);
    }
    for (auto& [buffer, await] : awaits_) steps_.push_back(std::move(await));
  }

 private:
  void find_dependencies(size_t buffer_count) {
    std::vector<StepId> last_writers(buffer_count, kNoStep);
    StepId last_effect = kNoStep;
    for (StepId id = 0; const Step& step : given_) {
      auto& needs = dependencies_.emplace_back();
      for (const View& view : step.inputs) {
        if (view.buffer != kCountingBuffer) needs.push_back(last_writers[view.buffer]);
      }
      for (const View& view : step.outputs) needs.push_back(std::exchange(last_writers[view.buffer], id));
      if (step.op != nullptr && has_effect(*step.op, step.attrs))
        needs.push_back(std::exchange(last_effect, id));
      needs.erase(std::ranges::remove(needs, kNoStep).begin(), needs.end());

      const bool is_movable_collective = is_collective(step) && step.op->id != Op::barrier;
      if (is_movable_collective) movable_collectives_.push_back(id);
      StepId ready_after = step.kernel || is_movable_collective ? kNoStep : id;
      for (const StepId need : needs) ready_after = std::max(ready_after, ready_after_[need]);
      ready_after_.push_back(ready_after);
      ++id;
    }
  }

  void place_with_dependencies(StepId wanted) {
    std::vector<StepId> found;
    const auto find = [&](StepId id) {
      if (!is_placed_[id]) found.push_back(id);
      is_placed_[id] = true;
    };
    find(wanted);
    // NOLINTNEXTLINE(modernize-loop-convert): the list grows meanwhile
    for (size_t i = 0; i < found.size(); ++i) std::ranges::for_each(dependencies_[found[i]], find);
    std::ranges::sort(found);
    for (const StepId id : found) append(std::move(given_[id]));
  }

  void append(Step step) {
    for (const View& view : step.inputs) {
      if (auto awaited = awaits_.extract(view.buffer)) steps_.push_back(std::move(awaited.mapped()));
    }
    steps_.push_back(std::move(step));
    if (!is_collective(steps_.back())) return;
    Step await = steps_.back();
    await.op = &def_of(Op::await);
    if (await.outputs.empty()) {
      steps_.push_back(std::move(await));
    } else {
      const BufferId result = await.outputs[0].buffer;
      awaits_.emplace(result, std::move(await));
    }
  }

  std::vector<Step> given_;
  std::vector<Step>& steps_;
  std::vector<SmallVector<StepId, 4>> dependencies_;
  std::vector<StepId> ready_after_;  // the last step that cannot move, among a step and all that it needs
  std::vector<StepId> movable_collectives_;
  std::vector<bool> is_placed_;
  std::map<BufferId, Step> awaits_;  // of the collectives under way, by their results
};

}  // namespace

void overlap_collectives(Program& program) {
  if (std::ranges::none_of(program.steps, is_collective)) return;
  work_in_place(program);
  Schedule(program).run();
}

bool is_collective(const Step& step) { return step.op != nullptr && step.op->kind == OpKind::collective; }

Collective collective_of(const Step& step) {
  return {step.op->id, std::get<CollectiveAttrs>(step.attrs),
          step.inputs.empty() ? TensorType() : step.inputs[0].type()};
}

}  // namespace weft::detail
