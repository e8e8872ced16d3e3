#include "graph/models.h"
#include "support/matchers.h"

namespace weft::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

std::vector<std::string> chosen_by(const Filter& filter) { return paths_in(state(Network{}, filter)); }

TEST(Filter, EverythingChoosesEveryLeafInTheOrderOfTheFields) {
  EXPECT_THAT(chosen_by(everything),
              ElementsAre("layers.0.weight", "layers.0.bias", "layers.1.weight", "layers.1.bias", "adapter",
                          "mean", "keys", "table", "rngs.key", "rngs.count"));
}

TEST(Filter, AKindIncludesTheKindsDerivedFromIt) {
  EXPECT_THAT(chosen_by(of<Param>),
              ElementsAre("layers.0.weight", "layers.0.bias", "layers.1.weight", "layers.1.bias", "adapter"));
  EXPECT_THAT(chosen_by(of<AdapterParam>), ElementsAre("adapter"));
  EXPECT_THAT(chosen_by(of<BatchStat>), ElementsAre("mean"));
  EXPECT_THAT(chosen_by(of<Cache>), ElementsAre("keys"));
  EXPECT_THAT(chosen_by(of<RngState>), ElementsAre("rngs.key", "rngs.count"));
  EXPECT_THAT(chosen_by(of<Tensor>), ElementsAre("table"));
  EXPECT_THAT(chosen_by(!of<Variable>), ElementsAre("table"));
}

TEST(Filter, APatternMustFitTheWholePath) {
  EXPECT_THAT(chosen_by(path("layers.1.bias")), ElementsAre("layers.1.bias"));
  for (const char* pattern : {"bias", "layers", "layers.1", "layers.1.bia", "", "mean."}) {
    EXPECT_THAT(chosen_by(path(pattern)), IsEmpty()) << pattern;
  }
}

TEST(Filter, OneStarStaysWithinASegment) {
  EXPECT_THAT(chosen_by(path("*")), ElementsAre("adapter", "mean", "keys", "table"));
  EXPECT_THAT(chosen_by(path("l*s.*.*ei*t")), ElementsAre("layers.0.weight", "layers.1.weight"));
  EXPECT_THAT(chosen_by(path("*.bias")), IsEmpty());
}

TEST(Filter, TwoStarsSpanAnyNumberOfSegments) {
  EXPECT_THAT(chosen_by(path("**.bias")), ElementsAre("layers.0.bias", "layers.1.bias"));
  EXPECT_THAT(chosen_by(path("**.mean.**")), ElementsAre("mean"));
  EXPECT_THAT(chosen_by(path("**.1.**")), ElementsAre("layers.1.weight", "layers.1.bias"));
  EXPECT_EQ(chosen_by(path("**")), chosen_by(everything));
}

TEST(Filter, CombinesWithEitherSpellingOfAndOrNot) {
  EXPECT_THAT(chosen_by((of<Param> && !path("layers.**")) || of<Cache>), ElementsAre("adapter", "keys"));
  EXPECT_THAT(chosen_by((of<Param> & ~path("layers.**")) | of<Cache>), ElementsAre("adapter", "keys"));
}

TEST(Filter, AnyPathOfATiedVariableChoosesIt) {
  const Product model = tied_product(2);

  EXPECT_THAT(paths_in(state(model, path("b"))), ElementsAre("a"));
  EXPECT_THAT(state(model, !path("b")), IsEmpty());
}

TEST(Filter, PrintsAsItWasWritten) {
  EXPECT_EQ(to_string((of<AdapterParam> && !path("**.bias")) || everything),
            "((of<AdapterParam> && !path(\"**.bias\")) || everything)");
}

TEST(CountParams, CountsElementsOfParamsUnlessToldOtherwise) {
  EXPECT_EQ(count_params(Network{}), 9);
  EXPECT_EQ(count_params(Network{}, of<Cache> || of<Tensor>), 4);
  EXPECT_EQ(count_params(tied_product(2)), 1);
}

}  // namespace
}  // namespace weft::test
