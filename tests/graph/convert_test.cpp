#include <weft/graph/module/convert.h>
#include <weft/graph/transforms/grad.h>
#include <weft/graph/transforms/jit.h>
#include <weft/optim/optimizer.h>
#include <weft/optim/optimizers.h>

#include "graph/models.h"
#include "support/matchers.h"

namespace weft::test {
namespace {

TEST(MoveTree, MovesEveryLeafAndLeavesTheOriginal) {
  const Network original;

  const Network moved = to(original, Device::reference());

  for (const auto& [path, value] : state(original)) {
    EXPECT_EQ(value.device(), Device::cpu());
    EXPECT_EQ(state(moved).at(path).device(), Device::reference()) << path;
    EXPECT_THAT(state(moved).at(path), IsExactly(value));
  }
}

TEST(MoveTree, KeepsTies) {
  const Product moved = to(tied_product(2), Device::reference());

  moved.a.assign(moved.a.value() + 1);

  EXPECT_THAT(moved(), HasValues({9}));
}

TEST(MoveTree, AModelAndItsOptimizerTrainOnTogether) {
  const Product original = tied_product(3);
  const Optimizer first(original, optim::sgd({.learning_rate = number(0.25)}));

  const auto [model, optimizer] = to(std::tie(original, first), Device::reference());
  const auto [loss, grads] = value_and_grad(model, std::cref(model));
  optimizer.update(model, grads);

  EXPECT_THAT(model.a.value(), HasValues({1.5}));  // 3 - 0.25 * 6
  EXPECT_EQ(optimizer.count().device(), Device::reference());
}

TEST(CastModel, CastsFloatsButRunningStatistics) {
  const Network half = cast(Network{}, DType::bf16);

  EXPECT_THAT(half.layers[1].bias.value(), IsTensor(DType::bf16, {2}, {10, 20}));
  EXPECT_EQ(half.table.dtype(), DType::bf16);
  EXPECT_EQ(half.keys.value().dtype(), DType::bf16);
  EXPECT_EQ(half.mean.value().dtype(), DType::f32);
  EXPECT_EQ(state(half).at("rngs.key").dtype(), DType::u32);
  EXPECT_ERROR(cast(half, DType::i32), "i32", "bf16");
}

TEST(CastModel, FollowsAFilterAndKeepsTies) {
  const State chosen = cast(state(Affine{}), DType::f16, !path("bias"));
  const Product tied = cast(tied_product(2), DType::f64, path("b"));

  EXPECT_EQ(chosen.at("weight").dtype(), DType::f16);
  EXPECT_EQ(chosen.at("bias").dtype(), DType::f32);
  EXPECT_EQ(state(tied).size(), 1);
  EXPECT_EQ(tied.a.value().dtype(), DType::f64);
}

TEST(CastModel, PassesGradientsToTheOriginal) {
  const Product model = tied_product(3);
  const auto gradient = [](const Product& product) {
    const auto [loss, grads] = value_and_grad(product, [&] { return cast(product, DType::bf16)(); });
    return grads.at("a");
  };

  EXPECT_THAT(gradient(model), IsTensor(DType::f32, {}, {6}));
  EXPECT_THAT(jit(gradient)(model), IsTensor(DType::f32, {}, {6}));
}

}  // namespace
}  // namespace weft::test
