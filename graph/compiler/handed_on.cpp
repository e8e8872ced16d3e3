#include <weft/core/ir/graph.h>
#include <weft/graph/compiler/handed_on.h>

namespace weft::detail {

std::vector<Donation> handed_on(const CondAttrs& cond) {
  std::vector<Donation> donations;
  std::vector<bool> is_input_taken(cond.if_true.graph().inputs.size());
  std::vector<bool> is_output_taken(cond.if_true.graph().outputs.size());
  for (const Graph* branch : {&cond.if_false.graph(), &cond.if_true.graph()}) {
    std::vector<int32_t> input_positions(branch->values.size(), -1);
    for (int32_t position = 0; const ValueId input : branch->inputs) input_positions[input] = position++;
    for (int32_t output = 0; output < std::ssize(branch->outputs); ++output) {
      const int32_t input = input_positions[branch->outputs[output]];
      if (input < 0 || is_input_taken[input] || is_output_taken[output]) continue;
      is_input_taken[input] = is_output_taken[output] = true;
      donations.push_back({input, output});
    }
  }
  return donations;
}

std::unordered_map<BufferId, BufferId> handed_on_buffers(const Program& program) {
  std::unordered_map<BufferId, BufferId> buffers;
  for (const Step& step : program.steps) {
    const auto* cond = std::get_if<CondAttrs>(&step.attrs);
    if (cond == nullptr) continue;
    // The branches know nothing of a second operand that lies in the same buffer.
    std::unordered_map<BufferId, int> uses;
    for (const View& view : step.inputs) ++uses[view.buffer];
    for (const auto [input, output] : handed_on(*cond)) {
      const View& read = step.inputs[1 + input];  // after the predicate
      if (uses[read.buffer] == 1 && read.offset == 0)
        buffers.emplace(step.outputs[output].buffer, read.buffer);
    }
  }
  return buffers;
}

}  // namespace weft::detail
