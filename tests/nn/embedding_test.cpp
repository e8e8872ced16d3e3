#include <weft/nn/embedding.h>

#include "nn/pytorch_case.h"

namespace weft::test {
namespace {

TEST_P(MatchesPyTorch, EmbeddingTiedToItsHead) {
  check_layer("tied_embedding", nn::Embedding(6, 4, Rngs(0)),
              [](const nn::Embedding& table, const Tensor& x, const State& inputs) {
                return table.logits(table(inputs.at("ids")) + x);
              });
}

TEST(Embedding, StartsStandardNormal) {
  const nn::Embedding table(200, 100, Rngs(0));

  EXPECT_EQ(table.count(), 200);
  EXPECT_EQ(table.width(), 100);
  EXPECT_NEAR(stddev(table.weight.value()).item<double>(), 1, 0.02);
}

TEST(Embedding, TakesBytesAsIds) {
  const nn::Embedding table(256, 3, Rngs(0));

  EXPECT_THAT(table(full({}, 255, DType::u8)), IsExactly(table.weight.value()[255]));
}

TEST(Embedding, SaysWhatInputWouldWork) {
  const nn::Embedding table(6, 4, Rngs(0));

  EXPECT_ERROR(table(ones({2})), "Embedding", "f32", "integers");
  EXPECT_ERROR(table.logits(ones({2, 6})), "Embedding::logits", "[2, 6]", "[..., 4]");
  EXPECT_ERROR(nn::Embedding(0, 4, Rngs(0)), "Embedding", "count is 0");
  EXPECT_INDEX_ERROR(table(tensor<int32_t>({0, 9})), "9", "6");
  EXPECT_INDEX_ERROR(table(tensor<int32_t>({-1})), "-1");
}

}  // namespace
}  // namespace weft::test
