#include "core/random_program.h"

#include <weft/graph/module/variable.h>

#include <cstdlib>

// WEFT_TEST_SEEDS=FIRST:LAST replaces the seeds, to reproduce one failure or to search further.
namespace weft::test {
namespace {

/// Calls `check` with each seed, until one fails.
void for_each_seed(uint64_t count, void (*check)(uint64_t seed)) {
  uint64_t first = 0;
  uint64_t last = count - 1;
  if (const char* range = std::getenv("WEFT_TEST_SEEDS")) {
    const std::string text = range;
    first = std::stoull(text);
    last = std::stoull(text.substr(text.find(':') + 1));
  }
  const ScopedThreadCount threads(3);
  for (uint64_t seed = first; seed <= last && !::testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(detail::concat("seed ", seed));
    EXPECT_NO_THROW(check(seed));
  }
}

/// Empty if every result matches.
std::string first_mismatch(const TensorList& actual, const std::vector<TensorMatcher>& expected) {
  for (size_t i = 0; i < expected.size(); ++i) {
    const std::string mismatch = expected[i].mismatch(actual.at(i));
    if (!mismatch.empty()) return detail::concat("result ", i, ": ", mismatch);
  }
  return {};
}

void expect_agreement(const Function& f, const TensorList& inputs,
                      const std::vector<TensorMatcher>& expected) {
  for (const Execution execution : kCpuExecutions) {
    ASSERT_EQ(first_mismatch(run(execution, f, inputs), expected), "") << to_string(execution) << '\n'
                                                                       << traced_text(f, inputs);
  }
}

TEST(RandomPrograms, AgreeWithTheReference) {
  for_each_seed(300, [](uint64_t seed) {
    const RandomProgram program = RandomProgram::generate(seed, {});
    expect_agreement(program, program.inputs, program.expect(program.inputs).value());
  });
}

TEST(RandomPrograms, HaveTheGradientsOfTheReference) {
  for_each_seed(150, [](uint64_t seed) {
    const RandomProgram program = RandomProgram::generate(seed, {.differentiable = true});
    const Function gradient = gradient_of(scalar_loss(program));
    std::vector<TensorMatcher> expected;
    for (const Tensor& result : run(Execution::reference, gradient, program.inputs))
      expected.push_back(IsRoughly(result));
    expect_agreement(gradient, program.inputs, expected);
  });
}

/// A copy that shares no memory with `x`, so that holding it does not prevent an update in place.
Tensor snapshot(const Tensor& x) { return to(x, Device::reference()); }

void check_updates(uint64_t seed, Execution execution) {
  const size_t count = 1 + seed % 3;
  const RandomProgram program = RandomProgram::generate(seed, {.state_count = count});
  const TensorList other_inputs(program.inputs.begin() + static_cast<ptrdiff_t>(count), program.inputs.end());
  std::vector<Cache> state;
  state.reserve(count);
  for (size_t i = 0; i < count; ++i) state.emplace_back(to(program.inputs[i], Device::cpu()));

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

TEST(RandomPrograms, UpdateVariablesThatTheyAlsoRead) {
  for_each_seed(200, [](uint64_t seed) {
    check_updates(seed, seed % 5 == 0 ? Execution::unoptimized : Execution::compiled);
  });
}

}  // namespace
}  // namespace weft::test
