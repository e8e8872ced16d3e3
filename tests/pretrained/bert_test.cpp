#include <weft/graph/module/for_each.h>
#include <weft/graph/module/split.h>
#include <weft/graph/transforms/grad.h>
#include <weft/graph/transforms/jit.h>
#include <weft/nn/losses.h>

#include "pretrained/tiny_models.h"

namespace weft::test {
namespace {

using models::Bert;
using models::BertClassifier;
using models::BertMaskedLm;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::Not;
using testing::UnorderedElementsAre;

Tensor ids() { return recorded("bert.input_ids"); }

Tensor head_of(const BertClassifier& model) { return model.classifier.get<nn::Linear>().weight.value(); }

TEST(Bert, EncodesAsTransformersDoesAndReportsTheHeadThatItLeavesOut) {
  LoadReport report;
  const Bert model = Bert::from_pretrained(fixture("bert_classifier"), {.report = &report});
  const Tensor states = model(ids(), bert_inputs());

  EXPECT_THAT(states, MatchesRecorded("bert.states"));
  EXPECT_THAT(model.pool(states), MatchesRecorded("bert.pooled"));
  EXPECT_THAT(model(ids()), MatchesRecorded("bert.states_of_ids_alone"));
  EXPECT_THAT(report.missing, IsEmpty());
  EXPECT_THAT(report.unused, UnorderedElementsAre("classifier.weight", "classifier.bias"));
}

TEST(Bert, ClassifiesAsTransformersDoes) {
  const BertClassifier model = tiny_classifier();
  const auto classify = jit([](const BertClassifier& m, const Tensor& x, const models::BertInputs& inputs) {
    return m(x, inputs);
  });

  EXPECT_THAT(model.labels(), ElementsAre("bad", "so-so", "good"));
  EXPECT_THAT(classify(model, ids(), bert_inputs()), MatchesRecorded("bert.class_logits"));
}

TEST(Bert, HasPyTorchsGradient) {
  const BertClassifier model = tiny_classifier();
  const Tensor tokens = ids();
  const models::BertInputs inputs = bert_inputs();
  const auto [loss, grads] = value_and_grad(
      model, [&] { return nn::cross_entropy(model(tokens, inputs), tensor<int32_t>({2, 0})); });

  EXPECT_THAT(grads.at("bert.layers.0.attention.query.weight"), MatchesRecorded("bert.query_gradient"));
}

TEST(Bert, PredictsMaskedTokensFromAFileWithOldNamesAndCopiesOfTiedWeights) {
  LoadReport report;
  const auto model = BertMaskedLm::from_pretrained(fixture("bert_old_masked_lm"), {.report = &report});

  EXPECT_THAT(model(ids(), bert_inputs()), MatchesRecorded("bert.token_logits"));
  EXPECT_THAT(report.missing, IsEmpty());
  EXPECT_THAT(report.unused, IsEmpty());
}

TEST(Bert, AMissingHeadStartsFromTheSeed) {
  LoadReport report;
  const auto with_seed = [&](uint64_t seed) {
    return head_of(BertClassifier::from_pretrained(fixture("bert_old_masked_lm"), {"a", "b", "c", "d", "e"},
                                                   {.seed = seed, .report = &report}));
  };

  EXPECT_THAT(with_seed(1), HasType(DType::f32, {5, 12}));
  EXPECT_THAT(with_seed(1), IsExactly(with_seed(1)));
  EXPECT_THAT(with_seed(1), Not(IsClose(with_seed(2))));
  EXPECT_NEAR(stddev(with_seed(1)).item<double>(), 0.02, 0.007);
  EXPECT_THAT(report.missing,
              ElementsAre("bert.pooler.weight", "bert.pooler.bias", "classifier.weight", "classifier.bias"));
}

TEST(Bert, KeepsAStoredHeadOnlyForTheSameLabels) {
  LoadReport report;
  const auto for_labels = [&](const std::vector<std::string>& labels) {
    return BertClassifier::from_pretrained(fixture("bert_classifier"), labels, {.report = &report});
  };

  EXPECT_THAT(head_of(for_labels({"bad", "so-so", "good"})), IsExactly(head_of(tiny_classifier())));
  EXPECT_THAT(head_of(for_labels({"good", "so-so", "bad"})), Not(IsClose(head_of(tiny_classifier()))));
  EXPECT_THAT(report.missing, ElementsAre("classifier.weight", "classifier.bias"));
  EXPECT_THAT(for_labels({"no", "yes"})(ids()), HasType(DType::f32, {2, 2}));
  EXPECT_ERROR(for_labels({}), "no labels");
}

TEST(Bert, DropsAttentionWeightsOnlyWhileTraining) {
  BertClassifier model = tiny_classifier();
  set_mode(model, Mode::train);
  for_each_module<nn::Dropout>(model, [](nn::Dropout& dropout) { dropout.rate = 0; });
  const auto logits_at = [&](double rate) {
    for (Bert::Layer& layer : model.bert.layers) layer.attention.dropout.rate = rate;
    return model(ids(), bert_inputs());
  };

  EXPECT_THAT(logits_at(1e-12), MatchesRecorded("bert.class_logits"));  // unfused, with nothing dropped
  EXPECT_THAT(logits_at(0.5), Not(MatchesRecorded("bert.class_logits")));
  set_mode(model, Mode::eval);
  EXPECT_THAT(logits_at(0.5), MatchesRecorded("bert.class_logits"));
}

TEST(Bert, SaysWhatToDoAboutInputsThatDoNotFit) {
  const BertClassifier model = tiny_classifier();

  EXPECT_THAT(model(ones({1, 16}, DType::i32)), HasType(DType::f32, {1, 3}));
  EXPECT_ERROR(model(ones({1, 17}, DType::i32)), "17 tokens", "only 16 positions", "truncate");
  EXPECT_ERROR(model(ones({5}, DType::i32)), "i32[5]", "[batch, length]");
  EXPECT_ERROR(model(ids(), {.mask = ones({2, 6})}), "mask", "[2, 6]", "[2, 7]");
  EXPECT_INDEX_ERROR(model(full({1, 2}, 40)), "40");
}

}  // namespace
}  // namespace weft::test
