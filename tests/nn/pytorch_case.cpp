#include "nn/pytorch_case.h"

#include <weft/io/safetensors.h>

namespace weft::test {
namespace {

/// The entries whose paths begin with `prefix`, without it.
State under(const State& entries, std::string_view prefix) {
  State found;
  for (const auto& [path, value] : entries) {
    if (path.starts_with(prefix)) found.set(path.substr(prefix.size()), value);
  }
  return found;
}

}  // namespace

std::ostream& operator<<(std::ostream& stream, const Execution& execution) {
  return stream << (execution.compiled ? "compiled_" : "eager_") << execution.device;
}

PyTorchCase load_case(std::string_view name, std::string_view file) {
  const std::string stored = detail::concat(WEFT_PYTORCH_FIXTURES, '/', file, ".safetensors");
  const State entries = under(io::load_safetensors(stored), std::string(name) + "/");
  return {.leaves = under(entries, "leaves/"),
          .inputs = under(entries, "inputs/"),
          .cotangent = entries.at("cotangent"),
          .expected = {.output = entries.at("output"), .grads = under(entries, "grads/")}};
}

void MatchesPyTorch::check_function(std::string_view name, const Function& call) {
  std::map<std::string, Param> leaves;
  leaves.emplace("x", load_case(name).leaves.at("x"));
  check_model(name, leaves, [&](const State& inputs) { return call(leaves.at("x").value(), inputs); });
}

void MatchesPyTorch::compare(const PyTorchCase& reference,
                             const std::function<Outcome(const State& inputs)>& run) {
  const Outcome actual = GetParam().compiled ? jit(run)(reference.inputs) : run(reference.inputs);

  EXPECT_EQ(actual.output.device(), GetParam().device);
  EXPECT_THAT(actual.output, IsClose(reference.expected.output));
  EXPECT_EQ(actual.grads.size(), reference.expected.grads.size());
  for (const auto& [path, expected] : reference.expected.grads) {
    EXPECT_THAT(actual.grads.at(path), IsClose(expected)) << "the gradient of " << path;
  }
}

INSTANTIATE_TEST_SUITE_P(Nn, MatchesPyTorch,
                         ::testing::Values(Execution{Device::cpu(), false}, Execution{Device::cpu(), true},
                                           Execution{Device::reference(), false},
                                           Execution{Device::reference(), true}),
                         ::testing::PrintToStringParamName());

}  // namespace weft::test
