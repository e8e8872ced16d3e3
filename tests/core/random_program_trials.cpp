#include "core/random_program_trials.h"

#include <weft/graph/module/variable.h>

#include "core/random_program.h"

namespace weft::test {
namespace {

/// A copy that shares no memory with `x`, so that holding it does not prevent an update in place.
Tensor snapshot(const Tensor& x) { return to(x, Device::reference()); }

}  // namespace

Trial make_program_trial(uint64_t seed) {
  const RandomProgram program = RandomProgram::generate(seed, {});
  return {detail::concat("program ", seed), program, program.inputs, program.expect(program.inputs).value()};
}

Trial make_program_gradient_trial(uint64_t seed) {
  const RandomProgram program = RandomProgram::generate(seed, {.differentiable = true});
  Trial trial{detail::concat("the gradient of program ", seed), gradient_of(scalar_loss(program)),
              program.inputs};
  for (const Tensor& result : run(Execution::reference, trial.function, trial.inputs))
    trial.expected.push_back(IsRoughly(result));
  return trial;
}

void check_program_updates(uint64_t seed) {
  const Execution execution = seed % 5 == 0 ? Execution::unoptimized : Execution::compiled;
  const size_t count = 1 + seed % 3;
  const RandomProgram program = RandomProgram::generate(seed, {.state_count = count});
  const TensorList other_inputs(program.inputs.begin() + static_cast<ptrdiff_t>(count), program.inputs.end());
  std::vector<Cache> state;
  state.reserve(count);
  for (size_t i = 0; i < count; ++i) state.emplace_back(to(program.inputs[i], device_of(execution)));

  const auto state_then = [&](Tensor (*read)(const Tensor&), const TensorList& rest) {
    TensorList tensors;
    for (const Cache& variable : state) tensors.push_back(read(variable.value()));
    tensors.insert(tensors.end(), rest.begin(), rest.end());
    return tensors;
  };
  const Function step = prepare(execution, [&](const TensorList& inputs) {
    const TensorList results = program(state_then([](const Tensor& x) { return x; }, inputs));
    for (size_t i = 0; i < count; ++i) state[i].assign(results[i]);
    return TensorList(results.begin() + static_cast<ptrdiff_t>(count), results.end());
  });

  for (int call = 0; call < 4; ++call) {
    const TensorList before = state_then(snapshot, other_inputs);
    const auto expected = program.expect(before);
    if (!expected) break;
    const Tensor held = call == 2 ? state[0].value() : Tensor();
    const TensorList returned = step(other_inputs);
    ASSERT_EQ(first_mismatch(state_then(snapshot, returned), *expected), "")
        << to_string(execution) << ", call " << call << "; the first " << count
        << " inputs and results are variables\n"
        << traced_text(program, before);
    if (held.defined()) {
      ASSERT_THAT(held, IsExactly(before[0]));
    }
  }
}

}  // namespace weft::test
