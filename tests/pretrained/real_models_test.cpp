#include "pretrained/tiny_models.h"

// These download about 1 GB into the Hugging Face cache, once.
namespace weft::test {
namespace {

constexpr double kShare = 1e-4;

Tensor real(std::string_view name) {
  return io::load_safetensors(fixture("real_outputs.safetensors")).at(name);
}

/// The part of the vocabulary that was recorded.
Tensor some_of(const Tensor& logits) { return slice(logits, -1, {.step = 97}); }

TEST(RealModels, BertBaseMatchesTransformers) {
  const std::string name = "google-bert/bert-base-uncased";
  if (const std::string why = why_unavailable(name); !why.empty()) GTEST_SKIP() << why;
  const Tensor ids = real("bert.input_ids");
  const models::BertInputs inputs{.mask = real("bert.attention_mask"),
                                  .type_ids = real("bert.token_type_ids")};
  LoadReport report;

  const auto encoder = models::Bert::from_pretrained(name, {.report = &report});
  const Tensor states = encoder(ids, inputs);
  EXPECT_THAT((states[{Slice{}, -1}]), IsWithin(kShare, real("bert.last_states")));
  EXPECT_THAT(encoder.pool(states), IsWithin(kShare, real("bert.pooled")));

  const Tensor logits = models::BertMaskedLm::from_pretrained(name, {.report = &report})(ids, inputs);
  EXPECT_THAT(some_of(logits), IsWithin(kShare, real("bert.some_logits")));
  EXPECT_THAT(argmax(logits, -1), IsExactly(real("bert.likeliest")));
}

TEST(RealModels, Gpt2MatchesTransformers) {
  const std::string name = "openai-community/gpt2";
  if (const std::string why = why_unavailable(name); !why.empty()) GTEST_SKIP() << why;
  const auto model = models::Gpt2::from_pretrained(name);
  const Tensor ids = real("gpt2.ids");

  EXPECT_THAT(some_of(model(ids)), IsWithin(kShare, real("gpt2.some_logits")));
  EXPECT_EQ(model.generate(ids.to_vector<int32_t>(), {.max_new_tokens = 32}),
            real("gpt2.greedy").to_vector<int32_t>());
}

}  // namespace
}  // namespace weft::test
