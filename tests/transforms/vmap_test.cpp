#include <weft/graph/transforms/vmap.h>
#include <weft/nn/dropout.h>
#include <weft/nn/linear.h>
#include <weft/optim/optimizer.h>
#include <weft/optim/optimizers.h>

#include "transforms/fixtures.h"

namespace weft::test {
namespace {

Tensor multiply(X a, X b) { return a * b; }

Tensor mapped_product(X a, X b, const VmapOptions& options) { return vmap(multiply, options)(a, b); }

TEST_IN_EACH_EXECUTION(Vmap, FollowsInAxesAndOutAxis) {
  const auto product = [&](X b, const VmapOptions& options) {
    return compute(execution, [&](In in) { return mapped_product(in[0], in[1], options); },
                   {counting({2, 3}), b});
  };
  EXPECT_THAT(product(make(f32, {1, 10}), {}), IsTensor(f32, {2, 3}, {0, 1, 2, 30, 40, 50}));
  EXPECT_THAT(product(make(f32, {1, 10}), {.in_axes = {1, std::nullopt}}),
              IsTensor(f32, {3, 2}, {0, 30, 1, 40, 2, 50}));
  EXPECT_THAT(product(make(f32, {1, 10, 100}), {.in_axes = {-1, 0}, .out_axis = -1}),
              IsTensor(f32, {2, 3}, {0, 10, 200, 3, 40, 500}));
}

TEST_IN_EACH_EXECUTION(Vmap, RepeatsAResultThatNoLaneChangesAndAcceptsNoLanes) {
  const Expression f = [](In in) { return vmap([](X /*x*/) { return make(f32, {1, 2}); })(in[0]); };
  EXPECT_THAT(compute(execution, f, {ones({2})}), IsTensor(f32, {2, 2}, {1, 2, 1, 2}));
  EXPECT_THAT(compute(execution, f, {ones({0})}), HasType(f32, {0, 2}));
}

TEST_IN_EACH_EXECUTION(Vmap, MapsFirstAndSecondDerivatives) {
  const Function f = [](In in) {
    const auto cube = [](X x) { return pow(x, 3); };
    return TensorList{vmap(grad(cube))(in[0]), vmap(grad(grad(cube)))(in[0])};
  };
  expect_all_close(run(execution, f, {make(f32, {1, 2, 3})}),
                   {make(f32, {3, 12, 27}), make(f32, {6, 12, 18})});
}

TEST_IN_EACH_EXECUTION(Vmap, GivesPerExampleGradientsOfAModel) {
  const nn::Linear model(4, 2, Rngs(0));
  const auto gradient = [&](X x) { return grad(model, [&] { return sum(square(softmax(model(x)))); }); };
  const Tensor xs = Inputs().normal({3, 4});
  const TensorList stacked = run(execution, [&](In in) { return values_of(vmap(gradient)(in[0])); }, {xs});
  for (int64_t i = 0; i < 3; ++i)
    expect_all_close({stacked[0][i], stacked[1][i]}, values_of(gradient(xs[i])));
}

void train(const nn::Linear& model, const Optimizer& optimizer, X x) {
  optimizer.update(model, grad(model, [&] { return mean(square(model(x) - 1)); }));
}

struct Member {
  nn::Linear model;
  Optimizer optimizer;

  static Member make(X key) {
    nn::Linear model(4, 2, Rngs(key));
    Optimizer optimizer(model, optim::adam({.learning_rate = 0.1}));
    return {std::move(model), std::move(optimizer)};
  }
};

TEST_IN_EACH_EXECUTION(Vmap, MakesAndTrainsAnEnsemble) {
  const TensorList keys = random::split(random::key(0), 3);
  const Tensor x = Inputs().normal({5, 4});
  const Member ensemble = vmap(Member::make)(stack(keys));
  const Function step = prepare(execution, [&](In in) {
    vmap([&](const Member& member) { train(member.model, member.optimizer, in[0]); })(ensemble);
    return TensorList{};
  });
  step({x});
  step({x});

  for (int64_t i = 0; i < 3; ++i) {
    const Member alone = Member::make(keys[i]);
    train(alone.model, alone.optimizer, x);
    train(alone.model, alone.optimizer, x);
    EXPECT_THAT(ensemble.model.weight.value()[i], IsClose(alone.model.weight.value()));
  }
}

TEST_IN_EACH_EXECUTION(Vmap, DifferentiatesAnEnsembleFromOutside) {
  const TensorList keys = random::split(random::key(0), 2);
  const Block ensemble = vmap([](X key) { return Block::make(key, 4); })(stack(keys));
  const Tensor x = Inputs().normal({5, 4});
  const auto loss = [&](const Block& block) { return sum(square(block(x))); };
  const Function step = [&](In /*none*/) {
    return values_of(grad(ensemble, [&] { return sum(vmap(loss)(ensemble)); }));
  };
  const TensorList stacked = run(execution, step, {});

  const Block second = Block::make(keys[1], 4);
  expect_all_close({stacked[0][1], stacked[1][1]}, values_of(grad(second, [&] { return loss(second); })));
}

/// Expects `apply` to draw a new mask for each of the four rows that it is given, on each of two calls.
void expect_new_masks(Execution execution, Tensor (*apply)(const nn::Dropout&, X)) {
  const auto eight_masks = [&] {
    const nn::Dropout dropout(0.5, Rngs(7));
    const Function four = prepare(execution, [&](In in) { return TensorList{apply(dropout, in[0])}; });
    const Tensor first = four({ones({4, 4096})})[0];
    return concatenate({first, four({ones({4, 4096})})[0]});
  };
  const Tensor masks = eight_masks();
  expect_independent(masks);
  EXPECT_THAT(eight_masks(), IsExactly(masks));
}

TEST_IN_EACH_EXECUTION(Vmap, DrawsANewDropoutMaskInEachLaneAndCall) {
  expect_new_masks(execution, [](const nn::Dropout& dropout, X x) { return vmap(dropout)(x); });
}

TEST_IN_EACH_EXECUTION(Vmap, DrawsNewMasksInNestedLanes) {
  expect_new_masks(execution, [](const nn::Dropout& dropout, X x) {
    return flatten(vmap(vmap(dropout))(unflatten(x, 0, {2, 2})), 0, 1);
  });
}

TEST_IN_EACH_EXECUTION(Vmap, DrawsNewMasksFromASharedArgument) {
  expect_new_masks(execution, [](const nn::Dropout& dropout, X x) {
    return vmap([](const nn::Dropout& shared, X row) { return shared(row); }, {.in_axes = {std::nullopt, 0}})(
        dropout, x);
  });
}

TEST_IN_EACH_EXECUTION(Vmap, DrawsNewMasksInBranchesThatOnlySomeLanesTake) {
  expect_new_masks(execution, [](const nn::Dropout& dropout, X x) {
    const auto second_draw = [&](X row) { return dropout(row + 0 * dropout(row)); };
    const auto lane = [&](X row, X index) {
      return cond(index < 2, [&] { return dropout(row); }, [&] { return second_draw(row); });
    };
    return vmap(lane)(x, arange(4));
  });
}

TEST_IN_EACH_EXECUTION(Vmap, DrawsNewMasksInAScanOverModules) {
  std::vector<nn::Dropout> layers;
  layers.emplace_back(0.5, Rngs(1));
  layers.emplace_back(0.5, Rngs(2));
  const auto turn = [](X row, const nn::Dropout& layer) { return std::pair(row, layer(row)); };
  const Expression f = [&](In in) {
    return vmap([&](X row) { return scan(turn, row, layers).second; })(in[0]);
  };
  expect_independent(flatten(compute(execution, f, {ones({3, 4096})}), 0, 1));
}

TEST_IN_EACH_EXECUTION(Vmap, KeepsABranchThatAllLanesAgreeOnEvenInsideAScan) {
  const auto lane = [](X x) {
    const auto refresh = [](X value) {
      debug_print("refresh", value);
      return value + 1;
    };
    const auto step = [&](In carry, std::tuple<> /*none*/) {
      const Tensor due = remainder(carry[1], 10) == 0;
      return TensorList{cond(due, [&] { return refresh(carry[0]); }, [&] { return carry[0]; }), carry[1] + 1};
    };
    return scan(step, TensorList{x, zeros({}, i32)}, std::tuple(), {.length = 100})[0];
  };
  Tensor result;
  const std::string log = stderr_of(
      [&] { result = compute(execution, [&](In in) { return vmap(lane)(in[0]); }, {make(f32, {1, 2})}); });
  EXPECT_THAT(result, HasValues({11, 12}));
  EXPECT_EQ(occurrences(log, "refresh"), 10);
}

TEST_IN_EACH_EXECUTION(Vmap, LetsLanesBranchAndLoopDifferently) {
  const Function f = [](In in) {
    const auto root = [](X x) { return cond(x < 1, [&] { return x; }, [&] { return sqrt(x); }); };
    const auto beyond = [](X bound) {
      return while_loop([&](X x) { return x <= bound; }, [](X x) { return x * 2; }, scalar(1));
    };
    return TensorList{vmap(root)(in[0]), vmap(grad(root))(in[0]),
                      grad([&](X x) { return sum(vmap(root)(x)); })(in[0]), vmap(beyond)(in[0])};
  };
  const Tensor slopes = make(f32, {1, 1, 0.25});
  expect_all_close(run(execution, f, {make(f32, {-1, 0, 4})}),
                   {make(f32, {-1, 0, 2}), slopes, slopes, make(f32, {1, 1, 8})});
}

TEST_IN_EACH_EXECUTION(Vmap, KeepsTheNansOfIdleLanesOutOfASharedGradient) {
  const Function f = [](In in) {
    const auto loss = [](In x) {
      const auto lane = [&](X row) {
        return cond(all(row > 0), [&] { return matmul(sqrt(row), x[1]); }, [&] { return sum(row); });
      };
      return sum(vmap(lane)(x[0]));
    };
    return grad(loss)(in);
  };
  expect_all_close(run(execution, f, {make(f32, {2, 2}, {-1, 0, 4, 1}), make(f32, {8, 6})}),
                   {make(f32, {2, 2}, {1, 1, 2, 3}), make(f32, {2, 1})});
}

TEST_IN_EACH_EXECUTION(Vmap, IgnoresTheIndicesOfLanesThatHaveLeftALoopOrSkipABranch) {
  const Function f = [](In in) {
    const Tensor table = make(f32, {1, 10, 100});
    const auto lookup = [&](X i) {
      return cond(i < 3, [&] { return take(table, i); }, [] { return scalar(-1); });
    };
    const auto add_next = [&](In carry) {
      return TensorList{carry[0] + 1, carry[1] + take(table, carry[0])};
    };
    const auto sum_from = [&](X i) {
      return while_loop([](In carry) { return carry[0] < 3; }, add_next, TensorList{i, scalar(0)})[1];
    };
    return TensorList{vmap(lookup)(in[0]), vmap(sum_from)(in[0])};
  };
  expect_all_close(run(execution, f, {make(i32, {0, 2, 5})}),
                   {make(f32, {1, 100, -1}), make(f32, {111, 100, 0})});
  EXPECT_THAT(run(execution, f, {make(i32, {4, 5})})[0], HasValues({-1, -1}));
  EXPECT_INDEX_ERROR(run(execution, f, {make(i32, {0, -9})}), "-9");
}

TEST_IN_EACH_EXECUTION(Vmap, DrawsInALoopThatLanesLeaveAtDifferentTimes) {
  const nn::Dropout dropout(0.5, Rngs(7));
  const auto last_mask = [&](X turns) {
    const auto draw = [&](In carry) { return TensorList{carry[0] - 1, dropout(ones({4096}))}; };
    return while_loop([](In carry) { return carry[0] > 0; }, draw, TensorList{turns, zeros({4096})})[1];
  };
  const Function f = prepare(execution, [&](In in) { return TensorList{vmap(last_mask)(in[0])}; });
  const Tensor first = f({make(i32, {1, 2, 3})})[0];
  expect_independent(concatenate({first, f({make(i32, {1, 1, 1})})[0]}));
}

TEST(Vmap, RefusesToAssignAVariableThatIsBothMappedAndCaptured) {
  const BatchStat totals(zeros({2}));
  const auto lane = [&](const BatchStat& own) {
    own.assign(scalar(1));
    return sum(totals.value());
  };
  EXPECT_ERROR(vmap(lane)(totals), "vmap", "both captured and");
}

TEST(Vmap, RefusesToMapATiedVariableInTwoWays) {
  const Param weight(counting({2, 2}));
  const auto lane = [](const Param& a, const Param& b) { return sum(a.value()) + sum(b.value()); };
  EXPECT_THAT(vmap(lane)(weight, weight), HasValues({2, 10}));
  EXPECT_ERROR(vmap(lane, {.in_axes = {0, std::nullopt}})(weight, weight), "vmap", "tied", "in_axes");
}

TEST(Vmap, ExplainsWrongAxes) {
  EXPECT_ERROR(mapped_product(ones({2}), ones({3}), {}), "vmap", "argument 1", "[3]", "2 lanes");
  EXPECT_ERROR(mapped_product(ones({2}), ones({}), {}), "vmap", "argument 1", "std::nullopt");
  EXPECT_ERROR(mapped_product(ones({2}), ones({2}), {.in_axes = {0}}), "vmap", "in_axes", "2 arguments");
  EXPECT_ERROR(mapped_product(ones({2}), ones({2}), {.out_axis = 1}), "out_axis");
  EXPECT_ERROR(mapped_product(ones({2}), ones({2}), {.in_axes = {std::nullopt, std::nullopt}}),
               "no argument");
}

TEST(Vmap, RefusesToGiveASharedVariableAValuePerLane) {
  const BatchStat shared(scalar(5));
  EXPECT_ERROR(vmap([&](X x) { shared.assign(x); })(ones({2})), "vmap", "different value in each");
  EXPECT_THAT(shared.value(), HasValues({5}));
}

}  // namespace
}  // namespace weft::test
