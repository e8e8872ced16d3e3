#include "core/random_program.h"

#include <algorithm>

namespace weft::test {
namespace {

/// Every step's value.
TensorList evaluate(const RandomProgram& program, const TensorList& arguments) {
  TensorList values;
  auto next_argument = arguments.begin();
  for (const RandomProgram::Step& step : program.steps) {
    TensorList operands;
    for (const size_t id : step.operands) operands.push_back(values[id]);
    values.push_back(step.expression ? step.expression(operands) : *next_argument++);
  }
  return values;
}

}  // namespace

double largest_magnitude(const Tensor& x) {
  double largest = 0;
  for (const double value : x.to_vector<double>())
    largest = std::isnan(value) ? kInf : std::max(largest, std::abs(value));
  return largest;
}

TensorList RandomProgram::operator()(const TensorList& arguments) const {
  const TensorList values = evaluate(*this, arguments);
  TensorList outputs;
  for (const size_t id : results) outputs.push_back(values[id]);
  return outputs;
}

std::optional<std::vector<TensorMatcher>> RandomProgram::expect(const TensorList& arguments) const {
  const TensorList values =
      run(Execution::reference, [&](const TensorList& in) { return evaluate(*this, in); }, arguments);
  if (std::ranges::any_of(values, [](const Tensor& x) { return largest_magnitude(x) > kLargestValue; }))
    return {};
  std::vector<TensorMatcher> matchers;
  matchers.reserve(results.size());
  for (const size_t id : results)
    matchers.push_back(steps[id].exact ? IsExactly(values[id]) : IsRoughly(values[id]));
  return matchers;
}

TensorMatcher IsRoughly(const Tensor& expected) {
  return IsClose(expected, Tolerance{5e-4 * std::max(largest_magnitude(expected), 1.0)});
}

}  // namespace weft::test
