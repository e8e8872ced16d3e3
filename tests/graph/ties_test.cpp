#include <weft/graph/transforms/grad.h>
#include <weft/graph/transforms/jit.h>
#include <weft/optim/optimizer.h>
#include <weft/optim/optimizers.h>

#include "graph/models.h"
#include "support/matchers.h"

namespace weft::test {
namespace {

using testing::ElementsAre;

State descend(const Product& model, const Optimizer& optimizer) {
  State grads = grad(model, model);
  optimizer.update(model, grads);
  return grads;
}

/// The parameter says whether the step is compiled.
class TiedTraining : public testing::TestWithParam<bool> {
 protected:
  /// d(w * w)/dw = 4 at w = 2, so one step at rate 0.1 gives 1.6.
  static void expect_one_parameter(const Product& model) {
    const Optimizer optimizer(model, optim::sgd({.learning_rate = 0.1}));

    const State grads = GetParam() ? jit(descend)(model, optimizer) : descend(model, optimizer);

    EXPECT_THAT(paths_in(grads), ElementsAre("a"));
    EXPECT_THAT(grads.at("b"), HasValues({4}));
    EXPECT_THAT(model.a.value(), HasValues({1.6}));
    EXPECT_THAT(model.b.value(), HasValues({1.6}));
  }
};

TEST_P(TiedTraining, MovesBothFieldsTogether) { expect_one_parameter(tied_product(2)); }

TEST_P(TiedTraining, SurvivesSplitAndMerge) {
  const auto [structure, leaves] = split(tied_product(2));
  expect_one_parameter(merge(structure, leaves));
}

TEST_P(TiedTraining, SurvivesCloningWithoutReachingTheOriginal) {
  const Product original = tied_product(2);
  expect_one_parameter(clone(original));
  EXPECT_THAT(original.a.value(), HasValues({2}));
}

TEST_P(TiedTraining, SurvivesLoadingUnderEitherPath) {
  for (const char* path : {"a", "b"}) {
    Product model = tied_product(0);
    load(model, {{path, number(2)}});
    expect_one_parameter(model);
  }
}

INSTANTIATE_TEST_SUITE_P(EagerAndCompiled, TiedTraining, testing::Bool());

TEST(Ties, LoadingNeedsOneValueForAllPaths) {
  Product model = tied_product(0);

  EXPECT_ERROR(load(model, {}), "lacks \"a\", \"b\"");
  EXPECT_ERROR(load(model, {{"a", number(2)}, {"b", number(3)}}), "\"a\" and \"b\" are tied");
  load(model, {{"a", number(2)}, {"b", number(2)}});
  EXPECT_THAT(model(), HasValues({4}));
}

TEST(Ties, AreKeptInTheResultOfACompiledFunction) {
  const Product made = jit([] { return tied_product(2); })();

  made.a.assign(number(3));

  EXPECT_THAT(made.b.value(), HasValues({3}));
}

}  // namespace
}  // namespace weft::test
