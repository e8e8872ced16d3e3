#include "backends/cuda/on_gpu.h"

#include <array>
#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include "core/tested_device.h"

namespace weft::test {

Device tested_device() { return kGpu; }

void on_each_isa(const std::function<void()>& body) { body(); }

TensorMatcher IsCloseAtItsScale(const Tensor& expected) {
  double scale = 1;
  for (const double value : expected.to_vector<double>()) {
    if (std::isfinite(value)) scale = std::max(scale, std::abs(value));
  }
  const Tolerance tolerance = tolerance_for(expected.dtype());
  return IsClose(expected, Tolerance{scale * tolerance.absolute, tolerance.relative});
}

Trial trial_of(std::string name, const Function& f, const TensorList& inputs,
               TensorMatcher (*matcher)(const Tensor&)) {
  Trial trial{std::move(name), f, inputs};
  for (const Tensor& input : inputs) trial.name += detail::concat(' ', input.dtype(), input.shape());
  for (const Tensor& result : run(Execution::reference, f, inputs)) trial.expected.push_back(matcher(result));
  return trial;
}

Function with_gradients(const Expression& f) {
  return [f](In inputs) {
    TensorList results = gradient_of(scalar_loss(as_function(f)))(inputs);
    results.insert(results.begin(), f(inputs));
    return results;
  };
}

bool is_new_process() { return std::getenv("WEFT_TEST_IS_NEW_PROCESS") != nullptr; }

std::string in_new_process(detail::FunctionRef<std::string()> answer, const std::string& environment) {
  constexpr std::string_view kMark = "The new process answers: ";
  if (is_new_process()) {
    std::fputs(detail::concat(kMark, answer()).c_str(), stdout);
    std::fflush(stdout);
    std::_Exit(::testing::Test::HasFailure() ? 1 : 0);
  }

  const ::testing::TestInfo& test = *::testing::UnitTest::GetInstance()->current_test_info();
  const std::string command =
      detail::concat("unset GTEST_TOTAL_SHARDS GTEST_SHARD_INDEX GTEST_OUTPUT; WEFT_TEST_IS_NEW_PROCESS=1 ",
                     environment, " '", std::filesystem::read_symlink("/proc/self/exe").string(),
                     "' --gtest_filter=", test.test_suite_name(), '.', test.name());
  FILE* const pipe = popen(command.c_str(), "r");  // NOLINT(bugprone-command-processor)
  if (pipe == nullptr) fail("cannot start ", command);
  std::string output;
  std::array<char, 4096> chunk{};
  while (const size_t count = std::fread(chunk.data(), 1, chunk.size(), pipe))
    output.append(chunk.data(), count);
  const size_t mark = output.find(kMark);
  if (pclose(pipe) != 0 || mark == std::string::npos) fail("the new process failed:\n", output);
  return output.substr(mark + kMark.size());
}

}  // namespace weft::test
