#include <weft/graph/module/convert.h>
#include <weft/graph/module/for_each.h>
#include <weft/nn/lora.h>

#include <nlohmann/json.hpp>

#include "pretrained/tiny_models.h"

namespace weft::test {
namespace {

using models::BertClassifier;
using models::Gpt2;

class Saving : public InModelFolder {
 protected:
  /// Expects the weights and settings that transformers wrote into the fixture `name`.
  void expect_files_of(const std::string& name) const {
    const State ours = io::load_safetensors(file);
    const State theirs = io::load_safetensors(fixture(name) / "model.safetensors");
    EXPECT_EQ(ours.size(), theirs.size());
    for (const auto& [path, value] : theirs) EXPECT_THAT(ours.at(path), IsExactly(value)) << path;
    EXPECT_EQ(io::load_safetensors_metadata(file).at("format"), "pt");

    const auto our_config = nlohmann::json::parse(contents_of(folder / "config.json"));
    const auto their_config = nlohmann::json::parse(contents_of(fixture(name) / "config.json"));
    for (const auto& [key, value] : our_config.items()) {
      if (key != "label2id") {
        EXPECT_EQ(value, their_config.at(key)) << key;
      }
    }
  }
};

TEST_F(Saving, WritesBertAsTransformersDoes) {
  const BertClassifier model = tiny_classifier();
  model.save_pretrained(folder);
  expect_files_of("bert_classifier");
  EXPECT_EQ(*BertClassifier::from_pretrained(folder).bert.config, *model.bert.config);
}

TEST_F(Saving, WritesGpt2AsTransformersDoes) {
  const Gpt2 model = Gpt2::from_pretrained(fixture("gpt2_f16"), {.dtype = DType::f16});
  model.save_pretrained(folder);
  expect_files_of("gpt2_f16");
  EXPECT_EQ(*Gpt2::from_pretrained(folder).config, *model.config);
}

TEST_F(Saving, StoresTiedWeightsOnceAndModernNames) {
  models::BertMaskedLm::from_pretrained(fixture("bert_old_masked_lm")).save_pretrained(folder);
  const State stored = io::load_safetensors(file);

  EXPECT_TRUE(stored.contains("cls.predictions.transform.LayerNorm.weight"));
  EXPECT_FALSE(stored.contains("cls.predictions.decoder.weight"));
  EXPECT_THAT(models::BertMaskedLm::from_pretrained(folder)(recorded("bert.input_ids"), bert_inputs()),
              MatchesRecorded("bert.token_logits"));
}

TEST_F(Saving, AnEncoderHasNoPrefixAndLoadsUnderAHead) {
  tiny_classifier().bert.save_pretrained(folder / "new" / "encoder");
  LoadReport report;
  const auto model = BertClassifier::from_pretrained(folder / "new" / "encoder", {.report = &report});

  EXPECT_TRUE(io::load_safetensors(folder / "new/encoder/model.safetensors").contains("pooler.dense.bias"));
  EXPECT_THAT(model.bert(recorded("bert.input_ids"), bert_inputs()), MatchesRecorded("bert.states"));
  EXPECT_THAT(report.missing, testing::ElementsAre("classifier.weight", "classifier.bias"));
}

TEST_F(Saving, OverTheFolderThatAModelIsMappedFromLeavesThatModelIntact) {
  copy_fixture("bert_classifier");
  const auto untouched = BertClassifier::from_pretrained(folder);
  const auto changed = BertClassifier::from_pretrained(folder);
  changed.bert.tokens.weight.assign(changed.bert.tokens.weight.value() * 2);
  const Tensor ids = recorded("bert.input_ids");
  const Tensor changed_logits = changed(ids);

  changed.save_pretrained(folder);

  EXPECT_THAT(untouched(ids, bert_inputs()), MatchesRecorded("bert.class_logits"));
  EXPECT_THAT(changed(ids), IsExactly(changed_logits));
  EXPECT_THAT(BertClassifier::from_pretrained(folder)(ids), IsExactly(changed_logits));
}

TEST_F(Saving, OverShardsTakesTheirPlace) {
  copy_fixture("gpt2_bf16_shards");
  tiny_gpt2().save_pretrained(folder);
  EXPECT_THAT(Gpt2::from_pretrained(folder)(recorded("gpt2.ids")), MatchesRecorded("gpt2.logits"));
}

TEST_F(Saving, RefusesAModelThatItsConfigNoLongerDescribes) {
  BertClassifier model = tiny_classifier();
  model.classifier = nn::Linear(12, 5, Rngs(0));
  EXPECT_ERROR(model.save_pretrained(folder), "classifier.", "[5", "config gives [3");

  model = tiny_classifier();
  model.bert.layers.pop_back();
  EXPECT_ERROR(model.save_pretrained(folder), "bert.layers.1.", "removed");
  EXPECT_TRUE(std::filesystem::is_empty(folder));
}

TEST_F(Saving, RefusesAdaptersUntilTheyAreMerged) {
  Gpt2 model = tiny_gpt2();
  const Rngs rngs(0);
  nn::add_lora(model, path("**.query") || path("**.down"), rngs, {.rank = 2});
  for_each_module<nn::Lora>(
      model, [&](nn::Lora& lora) { lora.up.assign(0.1 * random::normal(rngs(), lora.up.value().shape())); });
  const Tensor adapted = model(recorded("gpt2.ids"));
  ASSERT_THAT(adapted, testing::Not(IsWithin(0.01, recorded("gpt2.logits"))));

  EXPECT_ERROR(model.save_pretrained(folder), "layers.0.attention.query", "nn::merge_lora");
  EXPECT_TRUE(std::filesystem::is_empty(folder));

  nn::merge_lora(model);
  model.save_pretrained(folder);
  EXPECT_THAT(Gpt2::from_pretrained(folder)(recorded("gpt2.ids")), IsWithin(1e-5, adapted));
}

TEST_F(Saving, NamesAFolderThatCannotBeMade) {
  write("in the way");
  EXPECT_ERROR(tiny_gpt2().save_pretrained(file / "inner"), "save_pretrained", "model.safetensors/inner");
}

}  // namespace
}  // namespace weft::test
