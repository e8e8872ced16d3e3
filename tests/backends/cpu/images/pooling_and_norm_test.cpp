#include <weft/core/ops/batch_norm.h>
#include <weft/core/ops/pooling.h>

#include "backends/cpu/kernels/configurations.h"
#include "core/execution.h"

// The table of ops checks small cases. These are large enough to be divided among tasks.
namespace weft::test {
namespace {

using detail::cpu::Floats;

Tensor uniform(const Shape& shape, uint32_t seed, float offset = 0) {
  return tensor(detail::cpu::random_floats(shape.elements(), seed, 1, offset), shape);
}

/// Compares the results and the gradients of `f` with those of the reference back end in `dtype`.
void expect_as_reference(const Function& f, const TensorList& inputs, DType dtype, Tolerance tolerance) {
  const Function gradient = gradient_of([&](const TensorList& x) {
    const Tensor y = f(x)[0];
    return sum(y * cast(to(uniform(y.shape(), 9), y.device()), y.dtype()));
  });
  TensorList reference_inputs;
  for (const Tensor& input : inputs) reference_inputs.push_back(cast(input, dtype));
  for (const Function& function : {f, gradient}) {
    const TensorList expected = run(Execution::reference, function, reference_inputs);
    detail::cpu::in_every_configuration([&] {
      std::vector<Floats> results;
      for (const Tensor& actual : run(Execution::compiled, function, inputs)) {
        EXPECT_THAT(actual, Approximates(expected.at(results.size()), tolerance)) << inputs[0].shape();
        results.push_back(actual.to_vector<float>());
      }
      return results;
    });
  }
}

struct PoolCase {
  Shape input;
  PerAxis window;
  PerAxis stride;
  Padding padding;
};

std::vector<PoolCase> pool_cases() {
  return {{{2, 37, 29, 19}, 2, 2, 0},                          // the last row and column are in no window
          {{1, 45, 31, 17}, 3, 2, 1},                          // windows straddle the tasks' bands
          {{1, 61, 20, 33}, {2, 1}, {5, 3}, Padding::same()},  // gaps between them
          {{1, 6000, 3}, 4, 3, Padding::uneven({3}, {1})},
          {{1, 21, 9, 8, 16}, {3, 1, 2}, {1, 2, 2}, {1, 0, 1}},
          {{700, 3, 3, 5}, 2, 1, 0}};  // several images to a task
}

TEST(CpuPooling, MaxMatchesTheReferenceOnTies) {
  for (const PoolCase& c : pool_cases()) {
    const auto f = [&](const TensorList& x) { return max_pool(x[0], c.window, {c.stride, c.padding}); };
    // All negative, so that padding would win if it counted as zero.
    expect_as_reference(as_function(f), {round(3 * uniform(c.input, 1, -2))}, f32, {.absolute = 1e-6});
  }
}

TEST(CpuPooling, AverageMatchesTheReference) {
  for (const PoolCase& c : pool_cases()) {
    const auto f = [&](const TensorList& x) { return avg_pool(x[0], c.window, {c.stride, c.padding}); };
    expect_as_reference(as_function(f), {uniform(c.input, 1)}, f64, {.absolute = 1e-6});
  }
}

Function normalization(bool rectifies) {
  return [rectifies](const TensorList& x) -> TensorList {
    const auto [y, mean, variance] = batch_norm(x[0], x[1], x[2]);
    return {rectifies ? relu(y) : y, mean, variance};
  };
}

TEST(CpuBatchNorm, MatchesTheReferenceAtAnyWidth) {
  for (const Shape& shape : {Shape{20001, 1}, Shape{2, 4001, 3}, Shape{701, 32}, Shape{3, 9, 11, 70}}) {
    const TensorList inputs{uniform(shape, 1), uniform({shape[-1]}, 2), uniform({shape[-1]}, 3) / 4};
    for (const bool rectifies : {false, true})
      expect_as_reference(normalization(rectifies), inputs, f64, {.absolute = 2e-5, .relative = 1e-5});
  }
}

TEST(CpuBatchNorm, ALargeOffsetLeavesTheVarianceAccurate) {
  const Tensor x = uniform({9000, 5}, 1, 10'000);
  const Tensor wide = cast(x, f64);
  EXPECT_THAT(batch_norm(x).variance,
              Approximates(mean(square(wide - mean(wide, 0)), 0), Tolerance{.relative = 1e-5}));
}

}  // namespace
}  // namespace weft::test
