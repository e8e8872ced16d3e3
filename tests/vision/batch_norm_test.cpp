#include <weft/core/ops/batch_norm.h>
#include <weft/graph/module/update.h>
#include <weft/graph/transforms/grad.h>
#include <weft/graph/transforms/jit.h>
#include <weft/graph/transforms/remat.h>
#include <weft/nn/batch_norm.h>

#include "core/execution.h"

namespace weft::test {
namespace {

using In = const TensorList&;

Tensor column(const std::vector<double>& values) { return make(f32, {std::ssize(values), 1}, values); }

int64_t count_of(std::string_view part, std::string_view text) {
  int64_t count = 0;
  for (size_t at = text.find(part); at != std::string_view::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

/// Its parameter says whether calls are compiled.
class BatchNormLayer : public testing::TestWithParam<bool> {
 protected:
  static Tensor call(const std::function<Tensor()>& f) { return GetParam() ? jit(f)() : f(); }

  const Tensor batch = column({1, 2, 3, 4});
};

INSTANTIATE_TEST_SUITE_P(Vision, BatchNormLayer, testing::Bool(),
                         [](const auto& test) { return test.param ? "compiled" : "eager"; });

TEST_P(BatchNormLayer, TrainsOnTheBatchsStatisticsWhateverTheRunningOnes) {
  const nn::BatchNorm norm(1);
  norm.running_mean.assign(full({1}, 100.0));
  norm.running_var.assign(full({1}, 9.0));
  EXPECT_THAT(call([&] { return norm(batch); }), HasValues({-1.34164, -0.44721, 0.44721, 1.34164}));
}

TEST_P(BatchNormLayer, KeepsEitherConventionsRunningVariance) {
  const nn::BatchNorm unbiased(1);
  const nn::BatchNorm biased(1, {.unbiased_running_var = false});
  call([&] { return unbiased(batch) + biased(batch); });
  EXPECT_THAT(unbiased.running_var.value(), HasValues({1.06667}));
  EXPECT_THAT(biased.running_var.value(), HasValues({1.025}));
}

TEST_P(BatchNormLayer, UpdatesItsStatisticsOnceUnderRemat) {
  const nn::BatchNorm norm(1);
  const auto block = [&](const Tensor& x) { return relu(norm(x)); };
  const auto loss = [&] { return sum(remat(block)(batch)); };
  EXPECT_THAT(call([&] { return value_and_grad(norm, loss).grads.at("weight"); }), HasValues({1.78885}));
  EXPECT_THAT(norm.running_mean.value(), HasValues({0.25}));
  EXPECT_THAT(norm.running_var.value(), HasValues({1.06667}));
}

TEST_P(BatchNormLayer, LeavesPaddingOutOfItsStatistics) {
  const Tensor is_real = tensor<int32_t>({1, 1, 1, 1, 0, 0});
  for (const double padding : {0.0, kNan}) {
    const Tensor padded = column({1, 2, 3, 4, padding, padding});
    const nn::BatchNorm norm(1, {.momentum = 0.5, .unbiased_running_var = false});
    EXPECT_THAT(call([&] { return norm(padded, is_real); }),
                HasValues({-1.34164, -0.44721, 0.44721, 1.34164, 0, 0}));
    EXPECT_THAT(norm.running_mean.value(), HasValues({2.5 / 2}));
    EXPECT_THAT(norm.running_var.value(), HasValues({(1 + 1.25) / 2}));

    const nn::BatchNorm unbiased(1);
    call([&] { return unbiased(padded, is_real); });
    EXPECT_THAT(unbiased.running_var.value(), HasValues({1.06667}));
  }
}

TEST_P(BatchNormLayer, KeepsAStatisticThatTheBatchCannotEstimate) {
  const nn::BatchNorm norm(1);
  EXPECT_THAT(call([&] { return norm(batch, zeros({4}, bool_)); }), HasValues({0, 0, 0, 0}));
  call([&] { return norm(column({})); });
  EXPECT_THAT(norm.running_mean.value(), HasValues({0}));
  call([&] { return norm(column({5})); });
  EXPECT_THAT(norm.running_mean.value(), HasValues({0.5}));
  EXPECT_THAT(norm.running_var.value(), HasValues({1}));
}

TEST_P(BatchNormLayer, EvaluatesWithItsRunningStatistics) {
  nn::BatchNorm norm(1, {.eps = 3});
  norm.running_mean.assign(ones({1}));
  set_mode(norm, Mode::eval);
  EXPECT_THAT(call([&] { return norm(cast(batch, bf16)); }), IsTensor(bf16, {4, 1}, {0, 0.5, 1, 1.5}));
  EXPECT_THAT(call([&] { return norm(column({kNan, 3}), tensor<int32_t>({0, 1})); }), HasValues({0, 1}));
  EXPECT_THAT(norm.running_mean.value(), HasValues({1}));
}

TEST(BatchNorm, GivesPaddedRowsTheGradientsOfUnpaddedOnes) {
  const Function plain = as_function([](In in) { return batch_norm(in[0], in[1]).output; });
  const Function padded = as_function([](In in) {
    const Tensor x = pad(in[0], {{0, 2}, {0, 0}}, kNan);
    return slice(batch_norm(x, in[1], {}, 1e-5, arange(7) < 5).output, 0, {.stop = 5});
  });
  Inputs source;
  const TensorList inputs{source.normal({5, 3}), source.normal({3})};
  const TensorList expected = gradient_of(scalar_loss(plain))(inputs);
  for (const size_t i : {0, 1}) {
    EXPECT_TRUE(always_gives([&](In in) { return gradient_of(scalar_loss(padded))(in)[i]; }, inputs,
                             IsClose(expected[i])));
  }
}

TEST(Norms, KeepTheirPrecisionFarFromZero) {
  const Tensor x = reshape(cast(remainder(arange(4096), 2), f32) * 2 + 100'000, {1, -1, 1});
  const TensorMatcher signs = IsClose(x - 100'001);
  EXPECT_TRUE(always_gives([](In in) { return batch_norm(in[0]).output; }, {x}, signs));
  EXPECT_TRUE(
      always_gives([](In in) { return batch_norm(in[0], {}, {}, 1e-5, ones({1, 1})).output; }, {x}, signs));
  EXPECT_TRUE(always_gives([](In in) { return group_norm(in[0], 1); }, {x}, signs));
}

TEST(BatchNorm, AbsorbsTheReluThatFollowsIt) {
  const nn::BatchNorm norm(3);
  const Function step = gradient_of([&](In in) { return sum(square(relu(norm(in[0])))); });
  const std::string graph = lowered_text(step, {ones({4, 3})});
  EXPECT_EQ(count_of("= batch_norm{relu", graph), 1) << graph;
  EXPECT_EQ(count_of("= batch_norm_backward{relu", graph), 1) << graph;
  EXPECT_EQ(count_of("= batch_norm", graph), 2) << graph;
  EXPECT_EQ(count_of("where", graph), 0) << graph;
}

TEST(BatchNorm, StillGivesItsPlainResultBesideTheRectifiedOne) {
  const Expression both = [](In in) {
    const Tensor y = batch_norm(in[0]).output;
    return relu(y) + 10 * y;
  };
  EXPECT_TRUE(always_gives(both, {column({-5, 5})}, HasValues({-10, 11})));
}

TEST(BatchNorm, DoesNotAbsorbAReluAcrossTheStartOfAGradient) {
  const Expression slope = [](In in) {
    return gradient_of([](In y) { return sum(relu(y[0])); })({batch_norm(in[0]).output}).front();
  };
  EXPECT_TRUE(always_gives(slope, {column({-5, 5})}, HasValues({0, 1})));
}

TEST(Norms, SayWhatWouldWork) {
  EXPECT_ERROR(nn::BatchNorm(3)(ones({2, 3, 8, 8})), "BatchNorm", "[2, 3, 8, 8]", "[..., 3]");
  EXPECT_ERROR(nn::BatchNorm(3)(ones({3})), "[batch, ..., channels]");
  EXPECT_ERROR(nn::BatchNorm(3)(ones({2, 5, 3}), ones({5})), "mask", "[5]", "[2, 5]");
  EXPECT_ERROR(nn::BatchNorm(3, {.momentum = 1.5}), "momentum is 1.5");
  EXPECT_ERROR(nn::BatchNorm(0), "channels is 0");
  EXPECT_ERROR(nn::GroupNorm(32, 8), "GroupNorm", "8 channels into 32 groups");
  EXPECT_ERROR(group_norm(ones({2, 6}), 4), "group_norm", "divides 6");
  EXPECT_ERROR(batch_norm(ones({2, 3}), ones({2})), "weight", "[2]", "[3]");
}

}  // namespace
}  // namespace weft::test
