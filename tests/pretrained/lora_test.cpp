#include <weft/weft.h>

#include "pretrained/tiny_models.h"

namespace weft::test {
namespace {

using models::BertClassifier;
using models::Gpt2;

class PretrainedLora : public InModelFolder {};

/// Takes some steps on `loss`, and gives its last value over its first.
template <class Model, class Loss>
float train_adapters(Model& model, const Loss& loss) {
  Optimizer optimizer(model, optim::adamw({.learning_rate = 1e-2}), of<nn::LoraParam>);
  auto step = jit([&] { optimizer.update(model, grad(model, of<nn::LoraParam>, loss)); });
  const Tensor first = loss();
  for (int i = 0; i < 20; ++i) step();
  const Tensor ratio = loss() / first;
  return ratio.item<float>();
}

TEST_F(PretrainedLora, BertTrainsUnderAutocastAndIsSavedOnceMerged) {
  BertClassifier model = tiny_classifier();
  const Tensor ids = recorded("bert.input_ids");
  const Tensor labels = argmin(recorded("bert.class_logits"), -1);
  nn::add_lora(model, path("**.query") || path("**.value"), Rngs(0), {.rank = 2});
  EXPECT_THAT(model(ids, bert_inputs()), MatchesRecorded("bert.class_logits"));

  const auto loss = [&] {
    const auto precision = autocast();
    return nn::cross_entropy(model(ids, bert_inputs()), labels);
  };
  EXPECT_LT(train_adapters(model, loss), 0.8);
  const Tensor adapted = model(ids, bert_inputs());

  EXPECT_ERROR(model.save_pretrained(folder), "merge_lora");
  nn::merge_lora(model);
  model.save_pretrained(folder);
  EXPECT_THAT(BertClassifier::from_pretrained(folder)(ids, bert_inputs()), IsWithin(1e-5, adapted));
}

TEST_F(PretrainedLora, Gpt2WithBf16WeightsTrainsF32AdaptersAndDecodes) {
  Gpt2 model = Gpt2::from_pretrained(fixture("gpt2"), {.dtype = DType::bf16});
  const Tensor ids = tensor<int32_t>({1, 5, 3, 7}, {1, 4});
  const auto last_logits = [&] { return cast(model(ids)[{Slice{}, -1}], DType::f32); };
  const auto decoded = [&] { return cast(model.next_logits(ids, model.make_caches(1, 6)), DType::f32); };
  const Tensor plain = last_logits();
  nn::add_lora(model, everything, Rngs(0));

  EXPECT_LT(train_adapters(model, [&] { return nn::cross_entropy(last_logits(), tensor<int32_t>({2})); }),
            0.8);

  const auto is_adapted = IsWithin(0.03, last_logits());
  EXPECT_THAT(plain, testing::Not(is_adapted));
  EXPECT_THAT(decoded(), is_adapted);
  for (const auto& [name, value] : state(model, of<nn::LoraParam>)) EXPECT_EQ(value.dtype(), DType::f32);
  nn::merge_lora(model);
  EXPECT_THAT(decoded(), is_adapted);
  for (const auto& [name, value] : state(model, of<Param>)) EXPECT_EQ(value.dtype(), DType::bf16) << name;
}

}  // namespace
}  // namespace weft::test
