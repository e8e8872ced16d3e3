#include <weft/distributed/group_access.h>
#include <weft/io/loader.h>
#include <weft/nn/dropout.h>
#include <weft/nn/metrics.h>
#include <weft/optim/averaging.h>
#include <weft/optim/muon.h>
#include <weft/optim/optimizers.h>
#include <weft/optim/rules.h>
#include <weft/optim/shampoo.h>
#include <weft/optim/soap.h>

#include "distributed/regression.h"

namespace weft::test {
namespace {

using namespace distributed;
using namespace optim;

/// A bucket holds one layer.
Transformation average() { return average_gradients(world(), {.bucket_bytes = 80}); }

Transformation adamw_rule() { return chain(clip_by_global_norm(0.5), adamw({.learning_rate = 0.01})); }
Transformation soap_rule() { return soap({.learning_rate = 0.01, .precondition_frequency = 5}); }
/// Unlike the others, it shows a gradient of the wrong scale.
Transformation sgd_rule() { return sgd({.learning_rate = 0.1, .momentum = 0.5}); }

/// Twenty steps, whose batches have each of `rows` in turn.
void expect_as_one_process(const Transformation& on_ranks, const Transformation& alone,
                           const std::vector<int64_t>& rows = {23}, bool compiled = true) {
  Regression actual(world(), on_ranks);
  Regression expected(Group(), alone);
  for (int64_t step = 0; step < 20; ++step) {
    const int64_t count = rows[step % rows.size()];
    EXPECT_NEAR(actual.step(step, count, compiled), expected.step(step, count), 1e-4) << "step " << step;
  }
  expect_close(state(actual.model), state(expected.model), {1e-4});
  for (const auto& [path, weight] : state(actual.model))
    EXPECT_THAT(weight, IsExactly(broadcast(weight, world()))) << path;
}

TEST(AverageGradients, MatchesOneProcessWithAdamW) {
  expect_as_one_process(chain(average(), adamw_rule()), adamw_rule());
}

TEST(AverageGradients, MatchesOneProcessWithSoap) {
  expect_as_one_process(chain(average(), soap_rule()), soap_rule());
}

TEST(AverageGradients, WeighsUnevenBatchesAndLeavesOutEmptyOnes) {
  for (const bool compiled : {false, true})
    expect_as_one_process(chain(average(), sgd_rule()), sgd_rule(), {7, 1, 3}, compiled);
}

TEST(AverageGradients, ComesBeforeOrAfterAccumulation) {
  const Transformation alone = chain(accumulate(2), sgd_rule());
  expect_as_one_process(chain(accumulate(2), average(), sgd_rule()), alone, {7, 1, 3});
  expect_as_one_process(chain(average(), accumulate(2), sharded(sgd_rule())), alone, {7, 1, 3});
}

TEST(AverageGradients, TakesThePlainMeanOfEveryDtypeIfNoExamplesAreGiven) {
  const Group group = world();
  std::vector<Param> model;
  State grads;
  for (const DType dtype : {DType::f32, DType::f64, DType::bf16, DType::f32}) {
    grads.set(std::to_string(model.size()), full({2}, 2 * group.rank() + 1, dtype));
    model.emplace_back(zeros({2}, dtype));
  }
  const Optimizer optimizer(model, chain(average(), sharded(sgd({.learning_rate = 1, .momentum = 0.5}))));
  jit([&] { optimizer.update(model, grads); })();
  // The first n odd numbers have the mean n.
  for (const Param& param : model)
    EXPECT_THAT(param.value(), IsExactly(full({2}, -group.size(), param.value().dtype())));
}

TEST(AverageGradients, HasEveryRankSkipAStepThatIsNotFiniteOnOne) {
  const Param weight(ones({2}));
  const std::tuple<const Param&> model(weight);
  const Optimizer optimizer(model, chain(average(), skip_if_nonfinite(), sharded(adamw())));
  jit([&](const Tensor& grad) { optimizer.update(model, {{"0", grad}}); })(
      full({2}, world().rank() == world().size() - 1 ? INFINITY : 1));
  EXPECT_THAT(weight.value(), HasValues({1, 1}));
  EXPECT_EQ(optimizer.count().item<int>(), 0);
}

TEST(AverageGradients, RefusesChainsUnderWhichRanksCouldDisagree) {
  const Regressor model = make_regressor(0);
  EXPECT_ERROR(Optimizer(model, sharded(adamw())), "is sharded", "chain average_gradients before it");
  EXPECT_ERROR(Optimizer(model, chain(skip_if_nonfinite(), average(), adamw())), "could disagree");
  EXPECT_ERROR(Optimizer(model, chain(average(), average(), adamw())), "averaged twice");
  EXPECT_ERROR(average_gradients(world(), {.bucket_bytes = 0}), "bucket_bytes");
}

/// The plan of a step. It is not run, so the group need not exist.
std::string plan_with(const Transformation& rule) {
  const Regressor model = make_regressor(0);
  const Optimizer optimizer(model, rule);
  const auto step =
      jit([&](const Tensor& x) { optimizer.update(model, grad(model, [&] { return sum(model(x)); }), 8); });
  return to_string(step.trace(ones({8, Regressor::kWidth})).lower().compile());
}

TEST(AverageGradients, SendsBucketsWhileTheBackwardPassContinues) {
  const Group pair = detail::GroupAccess::make({.size = 2});
  const std::string plan = plan_with(chain(average_gradients(pair, {.bucket_bytes = 80}), adamw()));
  std::vector<size_t> starts;
  for (size_t at = 0; (at = plan.find("= all_reduce", at + 1)) != std::string::npos;) starts.push_back(at);

  ASSERT_EQ(starts.size(), 4) << plan;  // the count of examples, and three layers
  EXPECT_LT(plan.find("= matmul", starts[1]), starts[2]) << plan;
  EXPECT_LT(plan.find("= matmul", starts[2]), starts[3]) << plan;
  EXPECT_GT(plan.find("= await", starts[1]), plan.rfind("= matmul")) << plan;
}

TEST(AverageGradients, AddsNothingToTheStepOfOneProcess) {
  EXPECT_EQ(plan_with(chain(average_gradients(Group()), sharded(adamw_rule()))), plan_with(adamw_rule()));
}

TEST(Sharded, MatchesOneProcessWithAdamWAndSoap) {
  expect_as_one_process(chain(average(), sharded(adamw_rule())), adamw_rule(), {23, 1});
  expect_as_one_process(chain(average(), sharded(soap_rule())), soap_rule());
  expect_as_one_process(chain(average(), sharded(soap_rule())), soap_rule(), {23}, /*compiled=*/false);
}

TEST(Sharded, MixesWithRulesThatEveryRankRuns) {
  const auto rule = [](const auto& shard) {
    return chain(partition({{path("**.bias"), sgd_rule()}, {everything, shard(muon())}}),
                 clip_by_global_norm(0.05), shard(average_weights()));
  };
  expect_as_one_process(chain(average(), rule(sharded)), rule(std::identity()));

  const Regression run(world(), chain(average(), rule(sharded)));
  EXPECT_EQ(averaged_weights(run.optimizer).size(), 6);
}

/// The shapes of a GPT's weights.
std::vector<Param> gpt_weights(int64_t width, int layers) {
  std::vector<Param> weights;
  weights.emplace_back(zeros({96, width}));
  for (int layer = 0; layer < layers; ++layer) {
    for (const Shape& shape : std::vector<Shape>{{width, width},
                                                 {width, width},
                                                 {width, width},
                                                 {width, width},
                                                 {4 * width, width},
                                                 {width, 4 * width},
                                                 {width},
                                                 {width}})
      weights.emplace_back(zeros(shape));
  }
  return weights;
}

int64_t bytes_of(const Optimizer& optimizer) {
  int64_t bytes = 0;
  for (const auto& [path, value] : state(optimizer)) bytes += value.size() * size_of(value.dtype());
  return bytes;
}

TEST(Sharded, DividesTheOptimizersMemoryAboutEvenly) {
  const std::vector<Param> model = gpt_weights(32, 4);
  for (const Transformation& rule : {adamw(), soap(), shampoo(), muon()}) {
    const auto whole = static_cast<double>(bytes_of(Optimizer(model, rule)));
    const auto own = static_cast<double>(bytes_of(Optimizer(model, chain(average(), sharded(rule)))));
    EXPECT_NEAR(own / whole * world().size(), 1, 0.05);
  }
}

TEST(Sharded, DividesTheFactorizationsToo) {
  // The first is too long to rotate and takes as much memory as the others together, but they hold all the
  // work.
  std::vector<Param> model;
  model.emplace_back(zeros({6 * 64 * 64 * 2}));
  for (int i = 0; i < 4; ++i) model.emplace_back(zeros({64, 64}));
  for (const int rank : {0, 1}) {
    const Group pair = detail::GroupAccess::make({.rank = rank, .size = 2});
    const State slots = Optimizer(model, chain(average_gradients(pair), sharded(soap()))).slots("soap");
    EXPECT_TRUE(std::ranges::any_of(slots, [](const auto& slot) { return slot.path.ends_with("bases.0"); }));
  }
}

TEST(LoaderOnRanks, GivesEachExampleOnceInTheBatchesOfOneProcess) {
  const Group group = world();
  const io::TensorDataset data(arange(11));
  io::Loader whole(data, {.batch_size = 5, .shuffle = true});
  io::Loader own(data, {.batch_size = 5, .shuffle = true, .group = group});
  for (int epoch = 0; epoch < 2; ++epoch) {
    Tensor seen = zeros({11}, DType::i32);
    for (const Tensor& batch : own) {  // the last has one example for all
      EXPECT_THAT(batch, IsExactly(own_rows(whole.next(), group)));
      seen = scatter_add(seen, batch, ones(batch.shape(), DType::i32));
    }
    EXPECT_THAT(all_reduce(seen, group), IsExactly(ones({11}, DType::i32)));
  }
}

TEST(DropoutOnRanks, DrawsAnotherMaskOnEachEvenAfterABroadcast) {
  nn::Dropout dropout(0.5, Rngs(0));
  broadcast(dropout, world());
  const Tensor masks = all_gather(jit([&] { return dropout(ones({1, 256})); })(), world());
  for (int rank = 0; rank < world().size(); ++rank) {
    if (rank != world().rank()) {
      EXPECT_NEAR(mean(masks[rank] == masks[world().rank()]).item<double>(), 0.5, 0.15);
    }
  }
}

TEST(Pooled, CountsEveryRanksExamplesAlikeAndLeavesTheMetricAlone) {
  const Group group = world();
  const nn::Mean metric;
  metric.update(own_rows(tensor<float>({1, 2, 6}), group));
  EXPECT_EQ(pooled(metric, group).value(), 3);
  EXPECT_EQ(pooled(metric, group).value(), 3);

  const nn::ConfusionMatrix confusion(2);
  confusion.update(own_rows(tensor<int32_t>({0, 1, 1}), group), own_rows(tensor<int32_t>({0, 0, 1}), group));
  EXPECT_THAT(pooled(confusion, group).value(), HasValues({1, 1, 0, 1}));
  EXPECT_ERROR(pooled(make_regressor(0), group), "nothing to sum");
}

TEST(WeightedMean, HasGradientsWhoseMeanIsThatOfTheWholeBatch) {
  const Group group = world();
  const Tensor rows = own_rows(tensor<float>({1, 2, 6}), group);
  const std::array model{Param(ones({}))};
  const auto [loss, grads] = value_and_grad(model, [&] {
    return weighted_mean(mean(model[0].value() * rows), static_cast<double>(rows.size()), group);
  });
  EXPECT_THAT(loss, HasValues({3}));
  EXPECT_THAT(all_reduce(grads.at("0"), group, Reduce::mean), HasValues({3}));
  EXPECT_ERROR(weighted_mean(loss, ones({2}), group), "one number");
}

}  // namespace
}  // namespace weft::test
