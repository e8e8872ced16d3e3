#include <weft/graph/module/update.h>
#include <weft/nn/dropout.h>

#include "transforms/fixtures.h"

namespace weft::test {
namespace {

Tensor product(X xs) {
  return scan([](X carry, X x) { return carry * x; }, scalar(1), xs);
}

TensorList running_totals(X xs, const ScanOptions& options = {}) {
  const auto add = [](X total, X x) { return std::pair(total + x, total + x); };
  const auto [last, totals] = scan(add, zeros(xs.shape().slice(1), xs.dtype()), xs, options);
  return {last, totals};
}

TEST_IN_EACH_EXECUTION(Scan, MultipliesAndDifferentiates) {
  const TensorList xs{make(f32, {2, 3, 4})};
  EXPECT_THAT(compute(execution, [](In in) { return product(in[0]); }, xs), IsTensor(f32, {}, {24}));
  EXPECT_THAT(compute(execution, [](In in) { return grad(product)(in[0]); }, xs), HasValues({12, 8, 6}));
}

TEST_IN_EACH_EXECUTION(Scan, StacksInTheOrderOfTheEntriesInBothDirections) {
  const TensorList xs{counting({3, 2}, i64)};
  const TensorList forward = run(execution, [](In in) { return running_totals(in[0]); }, xs);
  EXPECT_THAT(forward[0], IsTensor(i64, {2}, {6, 9}));
  EXPECT_THAT(forward[1], IsTensor(i64, {3, 2}, {0, 1, 2, 4, 6, 9}));
  const TensorList back = run(execution, [](In in) { return running_totals(in[0], {.reverse = true}); }, xs);
  EXPECT_THAT(back[1], IsTensor(i64, {3, 2}, {6, 9, 6, 8, 4, 5}));
}

TEST_IN_EACH_EXECUTION(Scan, OfNoTurnsGivesItsInitialCarry) {
  const TensorList none{zeros({0})};
  EXPECT_THAT(compute(execution, [](In in) { return product(in[0]); }, none), HasValues({1}));
  EXPECT_THAT(compute(execution, [](In in) { return grad(product)(in[0]); }, none), HasType(f32, {0}));
  EXPECT_THAT(run(execution, [](In in) { return running_totals(in[0]); }, {zeros({0, 2})})[1],
              HasType(f32, {0, 2}));
}

struct Fibonacci {
  Tensor previous, current, turns;
};

TEST_IN_EACH_EXECUTION(Scan, CarriesATreeWhoseLeavesChangePlaces) {
  const auto tenth = [](X first) {
    const auto next = [](const Fibonacci& s, std::tuple<> /*none*/) {
      return Fibonacci{s.current, s.previous + s.current, s.turns + 1};
    };
    const Fibonacci last = scan(next, Fibonacci{first, first, zeros({}, i32)}, std::tuple(), {.length = 8});
    return std::pair(last.current, last.turns);
  };
  const Function step = [&](In in) {
    const auto [value, slope] = value_and_grad(tenth)(in[0]);
    return TensorList{value.first, value.second, slope};
  };
  expect_all_close(run(execution, step, {scalar(2)}), {scalar(110), full({}, 8, i32), scalar(55)});
}

TEST_IN_EACH_EXECUTION(Scan, GivesRightResultsWhenItsOutputsAreItsInputs) {
  const Function step = [](In in) {
    const auto turn = [&](In carry, const std::pair<Tensor, Tensor>& x) {
      return std::pair(TensorList{transpose(carry[1]), carry[0], x.first},
                       TensorList{carry[2], x.second, x.second, in[0]});
    };
    auto [last, stacks] = scan(turn, TensorList{in[0], in[0] + 4, scalar(9)}, std::pair(in[1], -in[1]));
    last.insert(last.end(), stacks.begin(), stacks.end());
    return last;
  };
  const Tensor a = counting({2, 2});
  const Tensor xs = make(f32, {1, 2, 3});
  expect_all_close(run(execution, step, {a, xs}),
                   {a + 4, transpose(a), scalar(3), make(f32, {9, 1, 2}), -xs, -xs, stack({a, a, a})});
}

TEST_IN_EACH_EXECUTION(Scan, DrawsANewDropoutMaskOnEachTurnAndCall) {
  const auto eight_masks = [&] {
    const nn::Dropout dropout(0.5, Rngs(7));
    const Function four = prepare(execution, [&](In in) {
      const auto turn = [&](X carry, X row) { return std::pair(carry, dropout(row)); };
      return TensorList{scan(turn, scalar(0), in[0]).second};
    });
    const Tensor first = four({ones({4, 4096})})[0];
    return concatenate({first, four({ones({4, 4096})})[0]});
  };
  const Tensor masks = eight_masks();
  expect_independent(masks);
  EXPECT_THAT(eight_masks(), IsExactly(masks));

  const nn::Dropout unrolled(0.5, Rngs(7));
  for (int64_t turn = 0; turn < 8; ++turn) EXPECT_THAT(masks[turn], IsExactly(unrolled(ones({4096}))));
}

TEST_IN_EACH_EXECUTION(Scan, ChangesNoVariableIfALaterTurnHasABadIndex) {
  const BatchStat total(zeros({3}));
  const Expression step = [&](In in) {
    const auto turn = [&](X carry, X index) {
      total.assign(scatter_add(total.value(), index, 1));
      return carry;
    };
    return scan(turn, scalar(0), in[0]);
  };
  EXPECT_INDEX_ERROR(compute(execution, step, {make(i32, {0, 1, 7})}), "7");
  EXPECT_THAT(total.value(), HasValues({0, 0, 0}));
  compute(execution, step, {make(i32, {0, 2, 2})});
  EXPECT_THAT(total.value(), HasValues({1, 0, 2}));
}

TEST(Scan, RunsItsForwardPassOnceForAGradient) {
  const Block block = Block::make(random::key(0), 4);
  const auto turn = [&](X h, X row) { return block(h) * row; };
  const auto step = jit([&](X xs) { return value_and_grad(block, [&] { return sum(scan(turn, xs, xs)); }); });
  const std::string graph = to_string(step.trace(ones({3, 4})).lower());
  EXPECT_EQ(occurrences(graph, "= scan"), 2) << graph;
  EXPECT_EQ(occurrences(graph, "= matmul"), 3) << graph;
}

TEST_IN_EACH_EXECUTION(Scan, AddsUpANarrowGradientInFullPrecision) {
  const auto loss = [](X w) {
    return sum(scan([&](X carry, X x) { return std::pair(carry, w * x); }, w, ones({1024}, bf16)).second);
  };
  EXPECT_THAT(compute(execution, [&](In in) { return grad(loss)(in[0]); }, {ones({}, bf16)}),
              IsTensor(bf16, {}, {1024}));
}

TEST(Scan, DropsEarlierAssignmentsOfACompiledCallThatFails) {
  const BatchStat steps(zeros({64}));
  const auto step = jit([&](X indices) {
    steps.assign(steps.value() + 1);
    return scan([&](X total, X index) { return total + take(steps.value(), index); }, scalar(0), indices);
  });
  EXPECT_THAT(step(make(i32, {0, 1})), HasValues({2}));
  EXPECT_INDEX_ERROR(step(make(i32, {0, 64})), "64");
  EXPECT_THAT(steps.value(), IsExactly(ones({64})));
}

TEST_IN_EACH_EXECUTION(Scan, FollowsTheModeOfWhatItCaptures) {
  nn::Dropout dropout(1, Rngs(0));
  const Function f = prepare(execution, [&](In in) {
    return TensorList{scan([&](X total, X x) { return total + dropout(x); }, scalar(0), in[0])};
  });
  EXPECT_THAT(f({ones({3})})[0], HasValues({0}));
  set_mode(dropout, Mode::eval);
  EXPECT_THAT(f({ones({3})})[0], HasValues({3}));
}

TEST(Scan, ExplainsAWrongCarryOrSequence) {
  const auto keep = [](X carry, const auto& /*x*/) { return carry; };
  EXPECT_ERROR(product(ones({3, 2})), "scan", "changed the carry", "rank changed from 0 to 1");
  EXPECT_ERROR(product(ones({3}, f64)), "scan", "changed the carry", "f64");
  EXPECT_ERROR(product(scalar(1)), "scan", "shape []");
  EXPECT_ERROR(scan(keep, scalar(0), std::pair(ones({2}), ones({3}))), "scan", "[3]", "2 turns");
  EXPECT_ERROR(scan(keep, scalar(0), std::tuple()), "scan", ".length");
}

Tensor scanned(const std::vector<Block>& blocks, X x, const ScanOptions& options = {}) {
  return scan([](X h, const Block& block) { return block(h); }, x, blocks, options);
}

Tensor unrolled(const std::vector<Block>& blocks, Tensor x) {
  for (const Block& block : blocks) x = block(x);
  return x;
}

void expect_gradients_of_the_unrolled_loop(Execution execution, const std::vector<Block>& blocks) {
  const Tensor x = Inputs().normal({2, 4});
  const State expected = grad(blocks, [&] { return mean(square(unrolled(blocks, x))); });
  const Function step = [&](In in) {
    const State grads = grad(blocks, [&] { return mean(square(scanned(blocks, in[0]))); });
    EXPECT_EQ(grads.size(), expected.size());
    TensorList by_path;
    for (const auto& [path, value] : expected) by_path.push_back(grads.at(path));
    return by_path;
  };
  expect_all_close(run(execution, step, {x}), values_of(expected));
}

TEST_IN_EACH_EXECUTION(ScanOverModules, HasTheGradientsOfTheUnrolledLoop) {
  expect_gradients_of_the_unrolled_loop(execution, make_blocks(12, 4));
}

TEST_IN_EACH_EXECUTION(ScanOverModules, AddsUpTheGradientsOfTiedElements) {
  std::vector<Block> blocks = make_blocks(3, 4);
  blocks[2].weight = blocks[0].weight.share();
  expect_gradients_of_the_unrolled_loop(execution, blocks);
}

TEST_IN_EACH_EXECUTION(ScanOverModules, GoesInReverseAndAcceptsNoElements) {
  const std::vector<Block> blocks = make_blocks(2, 4);
  const Tensor x = Inputs().normal({2, 4});
  EXPECT_THAT(compute(execution, [&](In in) { return scanned(blocks, in[0], {.reverse = true}); }, {x}),
              IsClose(blocks[0](blocks[1](x))));
  EXPECT_THAT(compute(execution, [&](In in) { return scanned({}, in[0]); }, {x}), IsExactly(x));
}

struct Tally {
  BatchStat total{scalar(0)};
};

TEST_IN_EACH_EXECUTION(ScanOverModules, AssignsToEachElementsOwnVariables) {
  std::vector<Tally> tallies(3);
  tallies[2].total = tallies[0].total.share();
  const auto turn = [](X x, const Tally& tally) {
    tally.total.assign(tally.total.value() + x);
    return std::pair(x * 10, tally.total.value());
  };
  EXPECT_THAT(compute(execution, [&](In in) { return scan(turn, in[0], tallies).second; }, {scalar(1)}),
              HasValues({1, 10, 101}));
  EXPECT_THAT(tallies[0].total.value(), HasValues({101}));
  EXPECT_THAT(tallies[1].total.value(), HasValues({10}));
}

TEST_IN_EACH_EXECUTION(ScanOverModules, FollowsTheModeOfItsElements) {
  std::vector<nn::Dropout> layers;
  layers.emplace_back(1, Rngs(0));
  layers.emplace_back(1, Rngs(1));
  const Function f = prepare(execution, [&](In in) {
    return TensorList{scan([](X x, const nn::Dropout& layer) { return layer(x); }, in[0], layers)};
  });
  EXPECT_THAT(f({scalar(3)})[0], HasValues({0}));
  set_mode(layers, Mode::eval);
  EXPECT_THAT(f({scalar(3)})[0], HasValues({3}));
  set_mode(layers[1], Mode::train);
  EXPECT_ERROR(f({scalar(3)}), "scan", "element 1", "mode");
}

TEST(ScanOverModules, RefusesToAssignAVariableThatItsBodyReachesInTwoWays) {
  const std::vector<Tally> tallies(2);
  const auto turn = [&](X x, const Tally& tally) {
    tally.total.assign(x);
    return x + tallies[1].total.value();
  };
  EXPECT_ERROR(scan(turn, scalar(1), tallies), "scan", "both captured and");
}

TEST(ScanOverModules, TracesItsBodyOnceAndRunsTheForwardPassOnce) {
  const std::vector<Block> blocks = make_blocks(6, 4);
  int traces = 0;
  const auto turn = [&](X h, const Block& block) {
    ++traces;
    return block(h);
  };
  const auto step =
      jit([&](X x) { return value_and_grad(blocks, [&] { return sum(scan(turn, x, blocks)); }); });
  const std::string program = to_string(step.trace(ones({2, 4})).lower().compile());

  EXPECT_EQ(traces, 1);
  // One product forward and two backward, less the gradient of the input.
  EXPECT_EQ(occurrences(program, "= matmul"), 3 * 6 - 1) << program;
}

TEST(ScanOverModules, NamesAnElementThatIsUnlikeTheFirst) {
  std::vector<Block> blocks = make_blocks(3, 4);
  blocks[2].bias = Param(zeros({1}));
  EXPECT_ERROR(scanned(blocks, ones({2, 4})), "scan", "element 2", "bias");
}

TEST(ScanOverModules, NamesAFieldThatTheBodyReplaces) {
  const auto replace = [](X h, Block& block) {
    block.bias = Param(h);
    return h;
  };
  EXPECT_ERROR(scan(replace, ones({4}), make_blocks(2, 4)), "scan", "structure", "bias");
}

}  // namespace
}  // namespace weft::test
