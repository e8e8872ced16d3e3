#include <weft/graph/module/for_each.h>
#include <weft/graph/transforms/jit.h>

#include "pretrained/tiny_models.h"

namespace weft::test {
namespace {

using models::Gpt2;
using testing::ElementsAre;
using testing::SizeIs;

std::vector<int32_t> prompt() { return recorded("gpt2.ids")[0].to_vector<int32_t>(); }
std::vector<int32_t> greedy(int64_t row = 0) { return recorded("gpt2.greedy")[row].to_vector<int32_t>(); }

TEST(Gpt2, GivesTransformersLogitsFromAnUnalignedFileOfTransposedWeights) {
  EXPECT_THAT(tiny_gpt2()(recorded("gpt2.ids")), MatchesRecorded("gpt2.logits"));
}

TEST(Gpt2, TheCacheGivesTheLogitsOfTheWholeText) {
  const Gpt2 model = tiny_gpt2();
  const Tensor ids = recorded("gpt2.ids");
  const auto caches = model.make_caches(2, 9);

  for (const auto& [start, stop] : {std::pair(0, 2), std::pair(2, 3), std::pair(3, 5)}) {
    EXPECT_THAT(model.next_logits(slice(ids, 1, {start, stop}), caches),
                IsWithin(1e-5, recorded("gpt2.logits")[{Slice{}, stop - 1}]));
  }
}

TEST(Gpt2, StaysCausalWhileTraining) {
  Gpt2 model = tiny_gpt2();
  set_mode(model, Mode::train);
  for_each_module<nn::Dropout>(model, [](nn::Dropout& dropout) { dropout.rate = 1e-12; });

  EXPECT_THAT(model(recorded("gpt2.ids")), MatchesRecorded("gpt2.logits"));
}

TEST(Gpt2, ChoosesTransformersGreedyTokensWhateverItsMode) {
  const Gpt2 model = tiny_gpt2();
  EXPECT_EQ(model.generate(prompt(), {.max_new_tokens = 20}), greedy());
  set_mode(model, Mode::train);
  EXPECT_EQ(model.generate(prompt(), {.max_new_tokens = 20}), greedy());
}

TEST(Gpt2, ContinuesABatchOfPrompts) {
  const Gpt2 model = tiny_gpt2();
  const auto caches = model.make_caches(2, 25);
  const auto step = jit([&](const Tensor& ids) { return model.next_logits(ids, caches); });

  EXPECT_THAT(models::generate(step, recorded("gpt2.ids"), 32, {.max_new_tokens = 20}),
              ElementsAre(greedy(0), greedy(1)));
  EXPECT_EQ(step.stats().compiles, 2);
}

TEST(Gpt2, TracesOnceForThePromptAndOnceForAllPositions) {
  static int traces = 0;
  Gpt2 model = tiny_gpt2();
  model.layers[0].feed_forward.activation = [](const Tensor& x) {
    ++traces;
    return gelu_tanh(x);
  };
  traces = 0;

  EXPECT_THAT(model.generate(prompt()), SizeIs(32 - 5));
  EXPECT_EQ(traces, 2);
}

TEST(Gpt2, StopsAtTheEndTokenOfItsConfig) {
  Gpt2 model = tiny_gpt2();
  models::Gpt2Config config = *model.config;
  config.eos_token_id = {greedy()[1]};
  model.config = config;

  EXPECT_THAT(model.generate(prompt()), ElementsAre(greedy()[0]));
  EXPECT_EQ(model.generate(prompt(), {.max_new_tokens = 20, .stop_tokens = std::vector<int32_t>()}),
            greedy());
}

TEST(Gpt2, SaysWhatToDoAboutTextLongerThanItsPositions) {
  const Gpt2 model = tiny_gpt2();

  EXPECT_ERROR(model(ones({1, 33}, DType::i32)), "33 tokens", "only 32 positions", "truncate");
  EXPECT_ERROR(model.generate(std::vector<int32_t>(32)), "32 tokens", "32 positions", "shorten the prompt");
  EXPECT_ERROR(model.generate(prompt(), {.max_new_tokens = 28}), "at most 27 new tokens");
  EXPECT_ERROR(model.generate({}), "the prompt is empty");
  EXPECT_ERROR(model.make_caches(1, 33), "33 tokens", "32 positions");
}

}  // namespace
}  // namespace weft::test
