#include <weft/graph/transforms/remat.h>
#include <weft/nn/dropout.h>

#include "transforms/fixtures.h"

namespace weft::test {
namespace {

/// Keeps a wide activation for its gradient.
Tensor wide_layer(const Block& block, X x) { return x + mean(sin(block(stack(TensorList(8, x)))), 0); }

Function gradients_of(const std::vector<Block>& blocks, bool recomputes) {
  return [&blocks, recomputes](In in) {
    const auto loss = [&] {
      Tensor x = in[0];
      for (const Block& block : blocks) x = recomputes ? remat(wide_layer)(block, x) : wide_layer(block, x);
      return mean(square(x));
    };
    return values_of(grad(blocks, loss));
  };
}

TEST_IN_EACH_EXECUTION(Remat, LeavesGradientsAsTheyAre) {
  const std::vector<Block> blocks = make_blocks(3, 4);
  const TensorList x{Inputs().normal({2, 4})};
  expect_all_close(run(execution, gradients_of(blocks, true), x), gradients_of(blocks, false)(x));
}

TEST(Remat, ShrinksThePlannedArena) {
  const std::vector<Block> blocks = make_blocks(12, 16);
  const auto arena = [&](bool recomputes) {
    return jit(gradients_of(blocks, recomputes))
        .trace(TensorList{ones({64, 16})})
        .lower()
        .compile()
        .arena_bytes();
  };
  EXPECT_LT(3 * arena(true), arena(false));
}

TEST_IN_EACH_EXECUTION(Remat, RepeatsItsDropoutMaskAndAdvancesTheStreamOnce) {
  const nn::Dropout dropout(0.5, Rngs(3));
  const auto loss = [&](X x) {
    const Tensor y = remat(dropout)(x);
    return std::pair(sum(y), y);
  };
  const Function step = [&](In in) {
    const auto [value, gradient] = value_and_grad(loss)(in[0]);
    return TensorList{value.second, gradient};
  };
  const Tensor x = ones({4096});
  const TensorList results = run(execution, step, {x});

  const nn::Dropout plain(0.5, Rngs(3));
  EXPECT_THAT(results[0], IsExactly(plain(x)));
  EXPECT_THAT(results[1], IsExactly(results[0]));
  EXPECT_THAT(dropout(x), IsExactly(plain(x)));
}

struct Centering {
  Param gain{scalar(2)};
  BatchStat running_mean{scalar(0)};

  Tensor operator()(X x) const {
    running_mean.assign(0.9 * running_mean.value() + 0.1 * mean(x));
    return (x - mean(x)) * gain.value();
  }
};

TEST_IN_EACH_EXECUTION(Remat, UpdatesRunningStatisticsOnce) {
  const Centering model;
  const Expression step = [&](In in) {
    return grad(model, [&] { return sum(square(remat(model)(in[0]))); }).at("gain");
  };
  EXPECT_THAT(compute(execution, step, {make(f32, {1, 2, 3, 4})}), HasValues({20}));
  EXPECT_THAT(model.running_mean.value(), HasValues({0.25}));
}

TEST(Remat, RefusesAFunctionThatReplacesAVariable) {
  Centering model;
  const auto replace = [](Centering& changed) { changed.gain = Param(ones({2})); };
  EXPECT_ERROR(remat(replace)(model), "remat", "replaced", "assign");
}

}  // namespace
}  // namespace weft::test
