#include <weft/nn/losses.h>

#include <numbers>

#include "nn/pytorch_case.h"
#include "support/inputs.h"

namespace weft::test {
namespace {

using nn::Reduction;
using std::numbers::ln2;

/// `loss` as a function of a case's x and its targets.
template <class Options>
auto against_targets(Tensor (*loss)(const Tensor&, const Tensor&, const Options&),
                     std::type_identity_t<Options> options = {}) {
  return [=](const Tensor& x, const State& inputs) { return loss(x, inputs.at("targets"), options); };
}

TEST_P(MatchesPyTorch, CrossEntropyWithSmoothingAndIgnoredLabels) {
  for (const auto& [name, reduction] :
       {std::pair("cross_entropy_mean", Reduction::mean), std::pair("cross_entropy_sum", Reduction::sum),
        std::pair("cross_entropy_none", Reduction::none)}) {
    SCOPED_TRACE(name);
    check_function(name,
                   against_targets(nn::cross_entropy, {.label_smoothing = 0.1, .reduction = reduction}));
  }
}

TEST_P(MatchesPyTorch, CrossEntropyOfSoftTargets) {
  check_function("soft_cross_entropy", against_targets(nn::cross_entropy, {.label_smoothing = 0.1}));
}

TEST_P(MatchesPyTorch, BinaryCrossEntropy) {
  check_function("binary_cross_entropy", against_targets(nn::binary_cross_entropy_with_logits));
}

TEST_P(MatchesPyTorch, MseLoss) { check_function("mse", against_targets(nn::mse_loss)); }

TEST_P(MatchesPyTorch, L1Loss) {
  check_function("l1_sum", against_targets(nn::l1_loss, {.reduction = Reduction::sum}));
}

TEST_P(MatchesPyTorch, HuberLoss) {
  check_function("huber_none", against_targets(nn::huber_loss, {.delta = 1.5, .reduction = Reduction::none}));
}

TEST(CrossEntropyLoss, IsZeroWhenEveryLabelIsIgnored) {
  const auto both = value_and_grad(
      [](const Tensor& logits) { return nn::cross_entropy(logits, tensor({1, 1}), {.ignore_index = 1}); });

  for (const auto& [loss, gradient] : {both(ones({2, 3})), jit(both)(ones({2, 3}))}) {
    EXPECT_THAT(loss, IsTensor(DType::f32, {}, {0}));
    EXPECT_THAT(gradient, IsExactly(zeros({2, 3})));
  }
}

TEST(CrossEntropyLoss, TakesOneExampleAndLabelsOfAnyIntegerDType) {
  for (const DType dtype : kIntegerDTypes) {
    EXPECT_THAT(nn::cross_entropy(zeros({2}), ones({}, dtype)), IsTensor(DType::f32, {}, {ln2})) << dtype;
  }
}

TEST(CrossEntropyLoss, ChargesNothingForAnImpossibleClassWithNoWeight) {
  const auto [loss, gradient] = value_and_grad([](const Tensor& logits) {
    return nn::cross_entropy(logits, tensor<float>({1, 0, 0}));
  })(make(DType::f32, {0, 0, -kInf}));

  EXPECT_THAT(loss, HasValues({ln2}));
  EXPECT_THAT(gradient, HasValues({-0.5, 0.5, 0}));
}

TEST(CrossEntropyLoss, SaysWhatLabelsWouldWork) {
  const Tensor logits = zeros({4, 3});

  EXPECT_ERROR(nn::cross_entropy(logits, zeros({4, 1}, DType::i32)), "cross_entropy", "i32[4, 1]",
               "integer labels of shape [4]");
  EXPECT_ERROR(nn::cross_entropy(logits, zeros({4})), "f32[4]", "float probabilities of shape [4, 3]");
  EXPECT_ERROR(nn::cross_entropy(zeros({}), zeros({}, DType::i32)), "[..., classes]");
  EXPECT_ERROR(nn::cross_entropy(zeros({4}, DType::i32), logits), "logits of dtype i32");
  EXPECT_ERROR(nn::cross_entropy(logits, logits, {.label_smoothing = 2}), "label_smoothing is 2");
  EXPECT_INDEX_ERROR(nn::cross_entropy(logits, tensor({0, 1, 7, 2})), "7", "3");
}

TEST(BinaryCrossEntropyLoss, IsAccurateForLargeLogitsAndTakesBools) {
  const Tensor losses = nn::binary_cross_entropy_with_logits(tensor<float>({1000, -1000, 0, -30}),
                                                             tensor({false, true, true, false}),
                                                             {.reduction = Reduction::none});

  EXPECT_THAT(losses, HasValues({1000, 1000, ln2, std::exp(-30)}, Tolerance{.relative = 1e-5}));
}

TEST(Losses, AreComputedInAtLeastF32) {
  // 300^2 is beyond f16.
  EXPECT_THAT(nn::mse_loss(full({2}, 300, DType::f16), zeros({2}, DType::f16)),
              IsTensor(DType::f32, {}, {90000}));
  EXPECT_THAT(nn::cross_entropy(zeros({3, 2}, DType::bf16), zeros({3}, DType::i32)),
              IsTensor(DType::f32, {}, {ln2}));
  EXPECT_THAT(nn::l1_loss(ones({2}, DType::f64), zeros({2})), IsTensor(DType::f64, {}, {1}));
}

TEST(Losses, OfAnEmptyBatchAreZero) {
  EXPECT_THAT(nn::cross_entropy(zeros({0, 3}), zeros({0}, DType::i32)), HasValues({0}));
  EXPECT_THAT(nn::mse_loss(zeros({0}), zeros({0})), HasValues({0}));
}

TEST(Losses, NeverBroadcastAColumnAgainstARow) {
  const Tensor column = zeros({4, 1});
  const Tensor row = zeros({4});

  EXPECT_ERROR(nn::mse_loss(column, row), "mse_loss", "[4, 1]", "[4]", "must be equal");
  EXPECT_ERROR(nn::l1_loss(row, column), "l1_loss", "[4, 1]", "[4]");
  EXPECT_ERROR(nn::huber_loss(column, row), "huber_loss", "[4, 1]", "[4]");
  EXPECT_ERROR(nn::binary_cross_entropy_with_logits(column, row), "binary_cross_entropy_with_logits",
               "[4, 1]");
}

TEST(HuberLoss, NeedsAPositiveDelta) {
  EXPECT_ERROR(nn::huber_loss(zeros({1}), zeros({1}), {.delta = 0}), "huber_loss", "delta is 0", "above 0");
}

}  // namespace
}  // namespace weft::test
