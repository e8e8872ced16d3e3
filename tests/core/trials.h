#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/op_cases.h"

// How a back end is compared with the reference.
namespace weft::test {

inline constexpr std::array kOnlyCompiled{Execution::compiled};

/// How an input reaches the op. Under `jit` all but `dense` are views that the kernel reads through.
enum class Layout : uint8_t { dense, transposed, sliced, flipped, broadcast };

/// A call, and what the reference back end gives for it.
struct Trial {
  std::string name;
  Function function;
  TensorList inputs;
  std::vector<TensorMatcher> expected;
};

Trial make_trial(const OpCase& op_case, DType dtype, Sizes sizes, Layout layout = Layout::dense);

/// For a bit-exact case, with zeros, extremes, infinities and NaNs among its inputs.
Trial make_special_values_trial(const OpCase& op_case, DType dtype);

/// Empty if every result matches.
std::string first_mismatch(const TensorList& actual, const std::vector<TensorMatcher>& expected);

/// Starts every trial before it reads any result, so that a device with a queue has a long one.
void run_trials(std::span<const Trial> trials, std::span<const Execution> executions);

}  // namespace weft::test
