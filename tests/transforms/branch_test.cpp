#include <weft/graph/module/split.h>
#include <weft/graph/transforms/jit.h>

#include "transforms/fixtures.h"

// cond and while_loop.
namespace weft::test {
namespace {

TEST_IN_EACH_EXECUTION(Cond, RunsOnlyTheBranchTaken) {
  const Function lookup = prepare(execution, [](In in) {
    const Tensor table = make(f32, {10, 20});
    return TensorList{cond(in[0] < 2, [&] { return take(table, in[0]); }, [] { return scalar(-1); })};
  });
  EXPECT_THAT(lookup({full({}, 1, i32)})[0], HasValues({20}));
  EXPECT_THAT(lookup({full({}, 9, i32)})[0], HasValues({-1}));
}

TEST_IN_EACH_EXECUTION(Cond, AssignsOnlyInTheBranchTaken) {
  const BatchStat gains(scalar(0));
  const BatchStat losses(scalar(0));
  const Function record = prepare(execution, [&](In in) {
    cond(
        in[0] > 0, [&] { gains.assign(gains.value() + in[0]); },
        [&] { losses.assign(losses.value() - in[0]); });
    cond(gains.value() > 5, [&] { gains.assign(scalar(5)); });
    return TensorList{gains.value(), losses.value()};
  });
  expect_all_close(record({scalar(2)}), {scalar(2), scalar(0)});
  expect_all_close(record({scalar(-3)}), {scalar(2), scalar(3)});
  expect_all_close(record({scalar(4)}), {scalar(5), scalar(3)});
}

/// Each result is one of `values` as it is, or is made from one or two of them.
TensorList shuffled_and_mixed(In values, uint64_t seed) {
  Inputs choices(seed);
  TensorList results;
  for (const Tensor& own : values) {
    const Tensor& other = values[choices.integer(0, std::ssize(values))];
    const TensorList options{own, own, other, other, transpose(other), own - other, tanh(matmul(other, own))};
    results.push_back(options[choices.integer(0, std::ssize(options))]);
  }
  return results;
}

TEST(Cond, UpdatesInPlaceWhateverItsBranchesHandOnOrSwap) {
  for (uint64_t seed = 0; seed < 400; seed += 4) {
    Inputs source(seed);
    TensorList expected;
    std::vector<BatchStat> variables;
    for (int i = 0; i < 3; ++i) {
      expected.push_back(source.normal({3, 3}));
      variables.emplace_back(expected.back() * 1);  // a buffer that nothing else holds
    }
    const auto around = [&](In values, const std::function<TensorList(In)>& middle) {
      if (seed % 8 == 0) return middle(values);
      return shuffled_and_mixed(middle(shuffled_and_mixed(values, seed + 2)), seed + 3);
    };
    const auto step = jit([&](X predicate) {
      const TensorList results = around(values_of(state(variables)), [&](In in) {
        return cond(
            predicate, [&] { return shuffled_and_mixed(in, seed + 1); },
            [&] { return shuffled_and_mixed(in, seed); });
      });
      for (size_t i = 0; i < variables.size(); ++i) variables[i].assign(results[i]);
    });
    for (const bool taken : {false, true, false}) {
      step(full({}, taken));
      expected = around(expected, [&](In in) { return shuffled_and_mixed(in, seed + (taken ? 1 : 0)); });
    }
    SCOPED_TRACE(seed);
    expect_all_close(values_of(state(variables)), expected);
  }
}

TEST(Cond, ABranchThatFailsChangesNoVariable) {
  const BatchStat early(zeros({4}));
  const BatchStat late(zeros({4}));
  const auto step = jit([&](X position) {
    cond(position > 0, [&] {
      early.assign(cumsum(early.value() + 1, 0));
      late.assign(late.value() + take(make(f32, {10, 20}), position));
    });
  });
  step(full({}, 1, i32));
  EXPECT_INDEX_ERROR(step(full({}, 2, i32)), "2");
  EXPECT_THAT(early.value(), HasValues({1, 2, 3, 4}));
  EXPECT_THAT(late.value(), HasValues({20, 20, 20, 20}));
}

TEST(Cond, AVariableThatOneBranchSortsAndTheOtherLeavesIsNotKeptInTheArena) {
  std::vector<BatchStat> variables;
  variables.reserve(16);
  for (int i = 0; i < 16; ++i) variables.emplace_back(zeros({1024}));
  const auto step = jit([&](X predicate) {
    for (const BatchStat& x : variables) cond(predicate, [&] { x.assign(sort(x.value())); });
  });
  step(full({}, true));
  EXPECT_LE(step.stats().arena_bytes, 4 * 1024 * 4);  // one sort's positions and result
}

TEST_IN_EACH_EXECUTION(Cond, DifferentiatesTheBranchTaken) {
  const auto f = [](X x) { return cond(x < 1, [&] { return x; }, [&] { return sqrt(x); }); };
  const Function slope = prepare(execution, [&](In in) { return TensorList{grad(f)(in[0])}; });
  EXPECT_THAT(slope({scalar(-1)})[0], HasValues({1}));
  EXPECT_THAT(slope({scalar(4)})[0], HasValues({0.25}));
}

TEST_IN_EACH_EXECUTION(Where, KeepsTheNanOfTheSideNotChosenOutOfTheGradient) {
  const auto f = [](X x) { return sum(where(x < 1, x, sqrt(x))); };
  EXPECT_THAT(compute(execution, [&](In in) { return grad(f)(in[0]); }, {make(f32, {-1, 0, 4})}),
              HasValues({1, 1, 0.25}));
}

TEST(Cond, ExplainsBranchesThatDisagreeAndAWrongPredicate) {
  const auto choose = [](X predicate, In yes, In no) {
    return cond(predicate, [&] { return yes; }, [&] { return no; });
  };
  const Tensor truth = ones({}, bool_);
  EXPECT_ERROR(choose(truth, {ones({2})}, {ones({3})}), "cond", "disagree", "from 2 to 3");
  EXPECT_ERROR(choose(truth, {ones({2})}, {ones({2}, i32)}), "cond", "disagree", "i32");
  EXPECT_ERROR(choose(truth, {ones({2})}, {}), "cond", "disagree");
  EXPECT_ERROR(choose(ones({2}, bool_), {}, {}), "cond", "bool[2]", "where");
}

Tensor double_beyond(X start, X bound, const WhileOptions& options = {}) {
  return while_loop([&](X x) { return x <= bound; }, [](X x) { return x * 2; }, start, options);
}

TEST_IN_EACH_EXECUTION(WhileLoop, TakesAsManyTurnsAsItsInputsNeed) {
  const Function f = prepare(execution, [](In in) { return TensorList{double_beyond(scalar(1), in[0])}; });
  EXPECT_THAT(f({scalar(100)})[0], HasValues({128}));
  EXPECT_THAT(f({scalar(1000)})[0], HasValues({1024}));
  EXPECT_THAT(f({scalar(0)})[0], HasValues({1}));
}

TEST(WhileLoop, IsCompiledOnceForAllBounds) {
  const auto f = jit([](X bound) { return double_beyond(scalar(1), bound); });
  EXPECT_THAT(f(scalar(100)), HasValues({128}));
  EXPECT_THAT(f(scalar(1000)), HasValues({1024}));
  EXPECT_EQ(f.stats().compiles, 1);
}

TEST_IN_EACH_EXECUTION(WhileLoop, StopsAtMaxStepsAndIsThenDifferentiable) {
  const Function f = prepare(execution, [](In in) {
    const auto [value, slope] =
        value_and_grad([&](X start) { return double_beyond(start, in[1], {.max_steps = 5}); })(in[0]);
    return TensorList{value, slope};
  });
  expect_all_close(f({scalar(3), scalar(10)}), {scalar(12), scalar(4)});
  expect_all_close(f({scalar(3), scalar(1000)}), {scalar(96), scalar(32)});
  expect_all_close(f({scalar(3), scalar(0)}), {scalar(3), scalar(1)});
}

TEST_IN_EACH_EXECUTION(WhileLoop, OfNoTurnsAddsNothingToAGradient) {
  const auto f = [](X step) {
    return while_loop([](X x) { return x > 0; }, [&](X x) { return x - sqrt(step); }, step, {.max_steps = 3});
  };
  EXPECT_THAT(compute(execution, [&](In in) { return grad(f)(in[0]); }, {scalar(-1)}), HasValues({1}));
}

TEST_IN_EACH_EXECUTION(WhileLoop, SeesInItsConditionWhatItsBodyAssigns) {
  for (const WhileOptions options : {WhileOptions{}, WhileOptions{.max_steps = 10}}) {
    const BatchStat turns(zeros({}, i32));
    const auto next = [&](X x) {
      turns.assign(turns.value() + 1);
      return x * 3;
    };
    const Expression f = [&](In in) {
      return while_loop([&](X /*x*/) { return turns.value() < 4; }, next, in[0], options);
    };
    EXPECT_THAT(compute(execution, f, {scalar(1)}), HasValues({81}));
    EXPECT_THAT(turns.value(), HasValues({4}));
  }
}

TEST_IN_EACH_EXECUTION(WhileLoop, ChangesNoVariableIfALaterTurnHasABadIndex) {
  const Cache slots(zeros({3}));
  const auto fill = [&](X position) {
    slots.assign(scatter(slots.value(), position, 1));
    return position + 1;
  };
  const Expression f = [&](In in) {
    return while_loop([](X position) { return position < 5; }, fill, in[0]);
  };
  EXPECT_INDEX_ERROR(compute(execution, f, {zeros({}, i32)}), "3");
  EXPECT_THAT(slots.value(), HasValues({0, 0, 0}));
}

TEST(WhileLoop, ExplainsWhatItCannotDo) {
  const auto below_ten = [](X x) { return x < 10; };
  const auto grow = [](X x) { return stack({x, x}); };
  const Rngs rngs(0);
  const auto by_chance = [&](X /*x*/) { return random::bernoulli(rngs(), {}, 0.5); };
  EXPECT_ERROR(while_loop(below_ten, grow, scalar(1)), "while_loop", "changed the carry");
  EXPECT_ERROR(double_beyond(ones({2}), scalar(10)), "while_loop", "bool[2]");
  EXPECT_ERROR(while_loop(by_chance, [](X x) { return x; }, scalar(1)), "while_loop", "random key");
  EXPECT_ERROR(grad([](X x) { return double_beyond(x, scalar(10)); })(scalar(1)), "max_steps");
}

}  // namespace
}  // namespace weft::test
