#include <weft/core/ops.h>
#include <weft/graph/transforms/jit.h>
#include <weft/nn/metrics.h>

#include "support/matchers.h"

namespace weft::test {
namespace {

using testing::DoubleEq;
using testing::ElementsAre;
using testing::IsNan;

TEST(Mean, WeighsEveryExampleAlike) {
  const nn::Mean mean;
  EXPECT_THAT(mean.value(), IsNan());
  mean.update(tensor<float>({1}));
  mean.update(full({}, 3.0), 3);
  EXPECT_EQ(mean.value(), 2.5);

  mean.reset();
  mean.update(tensor<float>({1, NAN, 5, NAN}, {2, 2}), tensor<bool>({true, false}));
  EXPECT_EQ(mean.value(), 3);
  EXPECT_ERROR(mean.update(ones({2}), ones({2, 1})), "[2, 1]", "[2]");
}

TEST(Mean, KeepsCountingWhereF32WouldStall) {
  const nn::Mean mean;
  mean.update(zeros({}), 1 << 25);
  mean.update(ones({}, DType::bf16));
  EXPECT_EQ(mean.value(), 1.0 / ((1 << 25) + 1));
}

TEST(Accuracy, TakesScoresOrClassesAndSkipsPadding) {
  const nn::Accuracy accuracy;
  const auto count =
      jit([&](const Tensor& scores, const Tensor& labels) { accuracy.update(scores, labels); });
  const Tensor scores = tensor<float>({0, 1, 3, 2, 4, 5}, {3, 2});
  count(scores, tensor<int32_t>({1, 1, -100}));
  count(scores, tensor<int32_t>({1, 0, 1}));
  accuracy.update(tensor<bool>({true, true, false}), tensor<uint8_t>({1, 0, 0}));
  EXPECT_EQ(accuracy.value(), 6.0 / 8);

  EXPECT_ERROR(accuracy.update(ones({3}), ones({3}, DType::i32)), "f32[3] predictions");
  EXPECT_ERROR(accuracy.update(ones({3, 1}), ones({3}, DType::i32)), "scores > 0");
  EXPECT_ERROR(accuracy.update(scores, ones({3})), "labels are f32");
}

TEST(ConfusionMatrix, GivesAccuracyDiceAndIou) {
  const nn::ConfusionMatrix matrix(3, {.ignore_index = 255});
  const auto count = [&](const Tensor& predictions, const Tensor& labels) {
    matrix.update(predictions, labels);
  };
  count(tensor<int32_t>({0, 0, 1, 2}, {2, 2}), tensor<uint8_t>({0, 0, 0, 255}, {2, 2}));
  jit(count)(one_hot(tensor<int32_t>({1, 1, 0}), 3), tensor<int32_t>({0, 1, 1}));

  EXPECT_THAT(matrix.value(), IsTensor(DType::i64, {3, 3}, {2, 2, 0, 1, 1, 0, 0, 0, 0}));
  EXPECT_EQ(matrix.accuracy(), 0.5);
  EXPECT_THAT(matrix.dice(), ElementsAre(DoubleEq(4.0 / 7), DoubleEq(2.0 / 5), IsNan()));
  EXPECT_THAT(matrix.iou(), ElementsAre(DoubleEq(2.0 / 5), DoubleEq(1.0 / 4), IsNan()));
  matrix.reset();
  EXPECT_THAT(matrix.accuracy(), IsNan());
}

TEST(ConfusionMatrix, BadClassCountsNothing) {
  const nn::ConfusionMatrix matrix(2);
  const auto count = [&](const Tensor& predictions, const Tensor& labels) {
    matrix.update(predictions, labels);
  };
  const Tensor good = tensor<int32_t>({0, 0});
  for (const Tensor& bad : {tensor<int32_t>({0, 2}), tensor<int32_t>({0, -1})}) {
    EXPECT_INDEX_ERROR(count(good, bad), "ConfusionMatrix", "[0, 2)");
    EXPECT_INDEX_ERROR(count(bad, good), "ConfusionMatrix");
    EXPECT_THROW(jit(count)(good, bad), IndexError);
  }
  EXPECT_ERROR(count(ones({2, 3}), good), "3 classes");
  EXPECT_THAT(matrix.value(), HasValues({0, 0, 0, 0}));
}

}  // namespace
}  // namespace weft::test
