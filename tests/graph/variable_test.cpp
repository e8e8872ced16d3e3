#include <weft/graph/transforms/jit.h>

#include <set>

#include "graph/models.h"
#include "support/matchers.h"

namespace weft::test {
namespace {

static_assert(!std::is_default_constructible_v<Param> && !std::is_copy_constructible_v<Param>);
static_assert(!std::is_convertible_v<Tensor, Param> && !std::is_convertible_v<BatchStat, Param>);
static_assert(std::is_nothrow_move_constructible_v<Network> && !std::is_copy_constructible_v<Affine>);

TEST(Variable, AValueTakenEarlierSurvivesAssignment) {
  const Param w(number(1));
  const Tensor earlier = w.value();

  w.assign(tensor<int32_t>({2, 3}));

  EXPECT_THAT(earlier, HasValues({1}));
  EXPECT_THAT(w.value(), IsTensor(DType::i32, {2}, {2, 3}));
}

TEST(Variable, NeverHoldsAnUndefinedTensor) {
  EXPECT_ERROR(Param(Tensor()), "undefined");
  EXPECT_ERROR(Param(number(1)).assign({}), "undefined");
}

TEST(Variable, ThrowsOnceItIsMovedFrom) {
  const auto source = std::make_unique<Affine>();
  const Affine destination = std::move(*source);

  EXPECT_ERROR(source->weight.value(), "moved from", "clone");
  EXPECT_ERROR(state(*source), "moved from");
  EXPECT_THAT(destination.weight.value(), HasValues({2, 3}));
}

TEST(Variable, ShareTiesButAnEqualTensorDoesNot) {
  const Tensor value = number(1);
  Product model{Param(value), Param(value)};

  model.a.assign(number(2));
  EXPECT_THAT(model.b.value(), HasValues({1}));

  model.b = model.a.share();
  model.a.assign(number(3));
  EXPECT_THAT(model.b.value(), HasValues({3}));
}

TEST(Mode, StartsAsTrainAndIsSetThroughoutAModel) {
  const std::vector<Network> models(2);
  EXPECT_TRUE(models[1].gate.mode.training());

  set_mode(models, Mode::eval);

  EXPECT_EQ(models[0].gate.mode.get(), Mode::eval);
  EXPECT_EQ(models[1].gate.mode.get(), Mode::eval);
}

TEST(Mode, ACloneStartsWithTheSameModeAndGoesItsOwnWay) {
  const Switch model{ModeFlag(Mode::eval)};
  const Switch copy = clone(model);

  set_mode(model, Mode::train);

  EXPECT_EQ(copy.mode.get(), Mode::eval);
}

TEST(Mode, AScopeGivesEachModuleBackItsOwn) {
  const Switch training;
  const Switch frozen{ModeFlag(Mode::eval)};
  {
    const ScopedMode scope(std::tie(training, frozen, training), Mode::eval);
    EXPECT_EQ(training.mode.get(), Mode::eval);
  }
  EXPECT_EQ(training.mode.get(), Mode::train);
  EXPECT_EQ(frozen.mode.get(), Mode::eval);
}

TEST(Rngs, TheSameSeedGivesTheSameKeysInOrder) {
  const Rngs one_by_one(7);

  const auto [first, second] = Rngs(7).keys<2>();

  EXPECT_THAT(one_by_one(), IsExactly(first));
  EXPECT_THAT(one_by_one(), IsExactly(second));
}

TEST(Rngs, SeedsDrawsAndForksNeverRepeatAKey) {
  std::set<std::vector<uint32_t>> keys;
  for (const uint64_t seed : {0ULL, 1ULL, 1ULL << 32}) {
    const Rngs parent(seed);
    const Rngs child = parent.fork();
    for (int draw = 0; draw < 10; ++draw) {
      keys.insert(parent().to_vector<uint32_t>());
      keys.insert(child().to_vector<uint32_t>());
    }
  }
  EXPECT_EQ(keys.size(), 60);
}

TEST(Rngs, AdvancesInsideJitAsItDoesOutside) {
  const Rngs eager(3);
  const Rngs passed(3);
  const Rngs captured(3);
  const auto draw_passed = jit([](const Rngs& rngs) { return random::uniform(rngs(), {5}); });
  const auto draw_captured = jit([&] { return random::uniform(captured(), {5}); });

  for (int draw = 0; draw < 3; ++draw) {
    const Tensor expected = random::uniform(eager(), {5});
    EXPECT_THAT(draw_passed(passed), IsExactly(expected));
    EXPECT_THAT(draw_captured(), IsExactly(expected));
  }
}

TEST(Rngs, ResumesFromItsState) {
  const Rngs original(3);
  original();
  Rngs resumed(99);

  update(resumed, state(original));

  EXPECT_THAT(resumed(), IsExactly(original()));
}

TEST(Rngs, RefusesATensorThatIsNoKey) { EXPECT_ERROR(Rngs(zeros({2})), "Rngs", "f32[2]", "u32[2]"); }

}  // namespace
}  // namespace weft::test
