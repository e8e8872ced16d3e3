#include <weft/core/ops.h>
#include <weft/models/generation.h>

#include "support/inputs.h"
#include "support/matchers.h"

namespace weft::test {
namespace {

using models::GenerationOptions;
using testing::ElementsAre;
using testing::IsEmpty;

constexpr int64_t kPositions = 10'000;

/// From a model that gives the same logits whatever came before.
std::vector<int32_t> draw_from(const Tensor& logits, const GenerationOptions& options) {
  const auto constant = [&](const Tensor& /*ids*/) { return expand_dims(logits, 0); };
  return models::generate(constant, zeros({1, 1}, DType::i32), kPositions, options).front();
}

Tensor uneven_logits() { return log(tensor<float>({0.1F, 0.4F, 0.2F, 0.3F})); }

Tensor frequencies(const GenerationOptions& options) {
  return mean(one_hot(tensor(draw_from(uneven_logits(), options)), 4), 0);
}

/// A model of ten tokens that counts on from the last one.
Tensor count_on(const Tensor& ids) { return one_hot(ids[{Slice{}, -1}] + 1, 10); }

TEST(Generate, DrawsFromTheFilteredDistribution) {
  const auto are_near = [](std::vector<double> shares) {
    return HasValues(std::move(shares), Tolerance{.absolute = 0.02});  // four standard errors
  };
  EXPECT_THAT(frequencies({}), HasValues({0, 1, 0, 0}));
  EXPECT_THAT(frequencies({.temperature = 1}), are_near({0.1, 0.4, 0.2, 0.3}));
  EXPECT_THAT(frequencies({.temperature = 0.5}), are_near({1. / 30, 16. / 30, 4. / 30, 9. / 30}));
  EXPECT_THAT(frequencies({.temperature = 1e-300}), HasValues({0, 1, 0, 0}));
  EXPECT_THAT(frequencies({.top_k = 2}), are_near({0, 4. / 7, 0, 3. / 7}));
  EXPECT_THAT(frequencies({.top_k = 9}), are_near({0.1, 0.4, 0.2, 0.3}));
  EXPECT_THAT(frequencies({.top_p = 0.75}), are_near({0, 4. / 9, 2. / 9, 3. / 9}));
  EXPECT_THAT(frequencies({.top_p = 0}), HasValues({0, 1, 0, 0}));
  // Top-p sees what top-k and the temperature leave: 7/9 and 25/30 both reach 0.75.
  EXPECT_THAT(frequencies({.top_k = 3, .top_p = 0.75}), are_near({0, 4. / 7, 0, 3. / 7}));
  EXPECT_THAT(frequencies({.temperature = 0.5, .top_p = 0.75}), are_near({0, 16. / 25, 0, 9. / 25}));
}

TEST(Generate, TheSeedFixesTheDraws) {
  const auto with_seed = [](uint64_t seed) {
    return draw_from(uneven_logits(), {.max_new_tokens = 50, .temperature = 1, .seed = seed});
  };
  EXPECT_EQ(with_seed(1), with_seed(1));
  EXPECT_NE(with_seed(1), with_seed(2));
}

TEST(Generate, NeverChoosesASuppressedToken) {
  EXPECT_THAT(
      draw_from(uneven_logits(), {.max_new_tokens = 3, .suppress_tokens = {1}, .begin_suppress_tokens = {3}}),
      ElementsAre(2, 3, 3));
}

TEST(Generate, ACallerMayEditTheLogitsKnowingTheTokensSoFar) {
  const auto forbid_repeats = [](std::span<float> logits, std::span<const int32_t> tokens) {
    for (const int32_t token : tokens) logits[token] = -100;
  };
  EXPECT_THAT(draw_from(uneven_logits(), {.max_new_tokens = 4, .edit_logits = forbid_repeats}),
              ElementsAre(1, 3, 2, 0));
}

TEST(Generate, EachRowEndsAtItsOwnStopToken) {
  EXPECT_THAT(models::generate(&count_on, tensor<int64_t>({0, 1, 0, 3, 0, 4}, {3, 2}), kPositions,
                               {.stop_tokens = std::vector<int32_t>{5}}),
              ElementsAre(ElementsAre(2, 3, 4), ElementsAre(4), IsEmpty()));
}

TEST(Generate, StreamsEachTokenBeforeComputingTheNextUntilToldToStop) {
  std::string events;
  const auto model = [&](const Tensor& ids) {
    events += '.';
    return count_on(ids);
  };
  const auto on_token = [&](int32_t token) {
    events += std::to_string(token);
    return token < 3;
  };

  EXPECT_THAT(models::generate(model, zeros({1, 1}, DType::i32), kPositions, {.on_token = on_token}),
              ElementsAre(ElementsAre(1, 2, 3)));
  EXPECT_EQ(events, ".1.2.3");
}

TEST(Generate, RefusesWhatCannotWork) {
  EXPECT_ERROR(frequencies({.max_new_tokens = -1}), "max_new_tokens", "-1");
  EXPECT_ERROR(frequencies({.temperature = -1}), "temperature", "-1");
  EXPECT_ERROR(frequencies({.top_k = -1}), "top_k", "-1");
  EXPECT_ERROR(frequencies({.top_p = 1.5}), "top_p", "1.5");
  EXPECT_ERROR(frequencies({.suppress_tokens = {4}}), "token 4", "0 to 3");
  EXPECT_ERROR(frequencies({.suppress_tokens = {0, 1, 2, 3}}), "every token is suppressed");
  EXPECT_ERROR(draw_from(make(DType::f32, {1, kNan}), {}), "NaN");
  EXPECT_ERROR(draw_from(zeros({1, 4}), {}), "[1, 1, 4]", "[1, vocabulary]");
  EXPECT_ERROR(models::generate(&count_on, zeros({2, 1}, DType::i32), kPositions,
                                {.on_token = [](int32_t /*token*/) { return true; }}),
               "one sequence", "2 prompts");
}

}  // namespace
}  // namespace weft::test
