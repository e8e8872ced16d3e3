#pragma once

#include <optional>
#include <vector>

#include "core/execution.h"

namespace weft::test {

/// A function of tensors that was put together at random, with inputs that suit it.
///
/// Rounding differs between back ends, so the generator tracks which values are exact on all of them and
/// lets only those reach a comparison, a cast or a kink. All values stay small, so errors do too.
struct RandomProgram {
  struct Options {
    /// Whether the results must have well-defined gradients.
    bool differentiable = false;
    /// How many of the leading inputs are state: as many of the leading results can replace them.
    size_t state_count = 0;
  };

  /// Gives one value from earlier ones, or takes the next input if it has no expression.
  struct Step {
    Expression expression;
    std::vector<size_t> operands;
    bool exact = false;
  };

  static constexpr double kLargestValue = 64;

  static RandomProgram generate(uint64_t seed, const Options& options);

  TensorList operator()(const TensorList& arguments) const;
  /// The results on the reference back end, or nothing if `arguments` make some value large.
  std::optional<std::vector<TensorMatcher>> expect(const TensorList& arguments) const;

  TensorList inputs;  // on the reference device
  std::vector<Step> steps;
  std::vector<size_t> results;
};

/// Infinite if any element is NaN.
double largest_magnitude(const Tensor& x);

/// As close as a result that rounding has passed through many steps can be expected to be.
TensorMatcher IsRoughly(const Tensor& expected);

}  // namespace weft::test
