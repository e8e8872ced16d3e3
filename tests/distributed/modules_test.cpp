#include <weft/distributed/collectives.h>
#include <weft/graph/module/split.h>
#include <weft/graph/module/update.h>
#include <weft/graph/transforms/grad.h>
#include <weft/graph/transforms/jit.h>
#include <weft/nn/batch_norm.h>
#include <weft/nn/linear.h>

#include "core/execution.h"

// Whole trees on several ranks: broadcasting them, and BatchNorm's statistics.
namespace weft::test {
namespace {

using namespace distributed;

struct Model {
  std::vector<nn::Linear> layers;
  Tensor table;
  int64_t heads = 2;
  Group group = world();
  ModeFlag mode;  // move-only, which Clang needs beside a vector of layers
};

Model make_model(uint64_t seed, int layers = 2, int64_t width = 3) {
  const Rngs rngs(seed);
  Model model{.table = random::normal(rngs(), {4})};
  for (int i = 0; i < layers; ++i) model.layers.emplace_back(3, i == 1 ? width : 3, rngs);
  return model;
}

TEST(BroadcastTree, GivesEveryRankTheRootsLeaves) {
  const Group group = world();
  Model model = make_model(group.rank());
  broadcast(model, group, group.size() - 1);
  const State actual = state(model);
  for (const auto& [path, expected] : state(make_model(group.size() - 1)))
    EXPECT_THAT(actual.at(path), IsExactly(expected)) << path;
  EXPECT_ERROR(jit([&] { broadcast(model, group); })(), "broadcast", "outside jit");
}

TEST(BroadcastTree, NamesTheFirstDifferenceAndChangesNothing) {
  const Group group = world();
  if (group.size() == 1) GTEST_SKIP() << "needs several ranks";
  const auto broadcast_with = [&](Model odd_one) {
    Model model = group.rank() == 1 ? std::move(odd_one) : make_model(0);
    broadcast(model, group);
  };
  EXPECT_ERROR(
      broadcast_with(make_model(0, 2, 5)), "models differ",
      R"(rank 0 has "layers.1.weight" as f32[3, 3] where rank 1 has "layers.1.weight" as f32[5, 3])");
  EXPECT_ERROR(broadcast_with(make_model(0, 3)), R"(rank 1 has "layers.2.weight")");
  Model tied = make_model(0);
  tied.layers[1].weight = tied.layers[0].weight.share();
  EXPECT_ERROR(broadcast_with(std::move(tied)), R"("layers.1.weight" tied to "layers.0.weight")");

  Model model = make_model(group.rank());
  model.heads += group.rank();
  EXPECT_ERROR(broadcast(model, group), R"("heads" = 2 where rank 1 has "heads" = 3)");
  EXPECT_THAT(model.table, IsExactly(make_model(group.rank()).table));
}

struct Normalized {
  Param input;
  nn::BatchNorm norm;
};

/// The output, the gradients of the input, the weight and the bias, and the running statistics.
TensorList train_once(const Group& group, const Tensor& x, const Tensor& mask, const Tensor& target,
                      bool compiled) {
  const Normalized model{Param(x), {3, {.momentum = 0.25, .dtype = x.dtype(), .group = group}}};
  model.norm.weight->assign(make(x.dtype(), {0.5, 2, -1}));
  const auto step = [&] {
    Tensor y;
    const State grads =
        grad(model, [&] { return sum(sin(y = model.norm(model.input.value(), mask)) * target); });
    return TensorList{y, grads.at("input"), all_reduce(grads.at("norm.weight"), group),
                      all_reduce(grads.at("norm.bias"), group)};
  };
  TensorList results = compiled ? jit(step)() : step();
  results.push_back(model.norm.running_mean.value());
  results.push_back(model.norm.running_var.value());
  return results;
}

/// Rank r has `first + r * more` examples.
void expect_as_one_batch(int64_t first, int64_t more, bool is_masked, DType dtype, double offset,
                         Tolerance tolerance) {
  const Group group = world();
  const auto start_of = [&](int64_t rank) { return rank * first + more * rank * (rank - 1) / 2; };
  const auto own = [&](const Tensor& whole) {
    return whole.defined() ? slice(whole, 0, {start_of(group.rank()), start_of(group.rank() + 1)}) : whole;
  };
  Inputs source;
  const int64_t examples = start_of(group.size());
  const Tensor x = source.normal({examples, 5, 3}, dtype) + offset;
  const Tensor target = source.normal(x.shape(), dtype);
  const Tensor mask = is_masked ? source.mask({examples, 5}) : Tensor();
  const TensorList expected = train_once(Group(), cast(x, f64), mask, cast(target, f64), false);
  for (const bool compiled : {false, true}) {
    const TensorList actual = train_once(group, own(x), own(mask), own(target), compiled);
    for (size_t i = 0; i < actual.size(); ++i)
      EXPECT_THAT(actual[i], Approximates(i < 2 ? own(expected[i]) : expected[i], tolerance))
          << "result " << i;
  }
}

TEST(GlobalBatchNorm, EqualsOneProcessOnTheWholeBatch) {
  expect_as_one_batch(2, 0, false, f32, 0, tolerance_for(f32));
  expect_as_one_batch(2, 0, false, f64, 0, tolerance_for(f64));
}

TEST(GlobalBatchNorm, TakesUnevenEmptyAndMaskedBatches) {
  expect_as_one_batch(1, 2, false, f32, 0, tolerance_for(f32));
  expect_as_one_batch(1, 2, true, f32, 0, tolerance_for(f32));
  if (world().size() > 1) expect_as_one_batch(0, 3, false, f32, 0, tolerance_for(f32));
}

// The mean of squares less the square of the mean would be off by about 1e-4 here.
TEST(GlobalBatchNorm, LosesNothingToALargeOffset) {
  expect_as_one_batch(1, 2, false, f64, 1e6, {1e-7, 1e-7});
}

TEST(GlobalBatchNorm, DoesNotCommunicateInEvalMode) {
  const nn::BatchNorm norm(2, {.eps = 0, .group = world()});
  set_mode(norm, Mode::eval);
  if (world().rank() != 0) return;
  EXPECT_THAT(norm(counting({1, 2})), HasValues({0, 1}));
}

}  // namespace
}  // namespace weft::test
