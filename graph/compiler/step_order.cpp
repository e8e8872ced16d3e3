#include <weft/graph/compiler/step_order.h>

#include <algorithm>
#include <utility>

namespace weft::detail {

StepOrder::StepOrder(const Program& program, FunctionRef<bool(const Step&)> is_movable)
    : dependencies_(program.steps.size()) {
  std::vector<StepId> last_writers(program.buffers.size(), kNoStep);
  StepId last_effect = kNoStep;
  for (StepId id = 0; const Step& step : program.steps) {
    for (const View& view : step.inputs) {
      if (view.buffer != kCountingBuffer) keep_after(id, last_writers[view.buffer]);
    }
    for (const View& view : step.outputs) keep_after(id, std::exchange(last_writers[view.buffer], id));
    if (step.op != nullptr && has_effect(*step.op, step.attrs))
      keep_after(id, std::exchange(last_effect, id));
    is_movable_.push_back(is_movable(step));
    ++id;
  }
}

void StepOrder::keep_after(StepId step, StepId earlier) {
  if (earlier != kNoStep && earlier != step) dependencies_[step].push_back(earlier);
}

std::vector<StepId> StepOrder::hoisting(std::vector<StepId> wanted) const {
  const auto count = static_cast<StepId>(dependencies_.size());
  std::vector<StepId> ready_after(count);  // the last fixed step, among a step and all that it needs
  for (StepId id = 0; id < count; ++id) {
    ready_after[id] = is_movable_[id] ? kNoStep : id;
    for (const StepId need : dependencies_[id])
      ready_after[id] = std::max(ready_after[id], ready_after[need]);
  }
  std::ranges::stable_sort(wanted, {}, [&](StepId id) { return ready_after[id]; });

  std::vector<StepId> order;
  order.reserve(count);
  std::vector<bool> is_placed(count);
  const auto place = [&](StepId id) {
    if (!is_placed[id]) order.push_back(id);
    is_placed[id] = true;
  };
  const auto place_with_dependencies = [&](StepId id) {
    const auto first = std::ssize(order);
    place(id);
    for (auto i = first; i < std::ssize(order); ++i) std::ranges::for_each(dependencies_[order[i]], place);
    std::sort(order.begin() + first, order.end());
  };
  auto next = wanted.begin();
  for (StepId now = 0; now < count; ++now) {
    while (next != wanted.end() && ready_after[*next] < now) place_with_dependencies(*next++);
    place_with_dependencies(now);
  }
  return order;
}

}  // namespace weft::detail
