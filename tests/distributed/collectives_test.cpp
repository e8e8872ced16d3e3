#include <weft/distributed/collectives.h>
#include <weft/graph/transforms/control_flow.h>
#include <weft/graph/transforms/derivatives.h>
#include <weft/graph/transforms/remat.h>
#include <weft/graph/transforms/vmap.h>

#include <fstream>

#include "core/execution.h"

// Each rank can make every rank's input, so the expected results come from ordinary ops in one process.
namespace weft::test {
namespace {

using namespace distributed;
using In = const TensorList&;

constexpr std::array kReductions{Reduce::sum, Reduce::mean, Reduce::max, Reduce::min};

TEST(Join, LoadsMpiOnlyForSeveralRanks) {
  std::ifstream maps("/proc/self/maps");
  const std::string loaded(std::istreambuf_iterator<char>(maps), {});
  EXPECT_EQ(loaded.find("/libmpi") != std::string::npos, world().size() > 1);
}

class Collectives : public ::testing::Test {
 protected:
  /// [ranks, shape...]
  Shape for_all(const Shape& shape) const { return Shape{ranks}.followed_by(shape); }
  Tensor own_rows(const Tensor& x) const {
    return reshape(x, for_all({x.shape(0) / ranks}).followed_by(x.shape().slice(1)))[rank];
  }

  const Group group = world();
  const int rank = group.rank();
  const int ranks = group.size();
};

Tensor reduce_ranks(const Tensor& all, Reduce reduce) {
  switch (reduce) {
    case Reduce::sum: return all.dtype() == bool_ ? cast(sum(all, 0), i32) : cast(sum(all, 0), all.dtype());
    case Reduce::mean: return mean(all, 0);
    case Reduce::max: return max(all, 0);
    case Reduce::min: break;
  }
  return min(all, 0);
}

TEST_F(Collectives, ReduceEveryDtype) {
  for (const DType dtype : kAllDTypes) {
    const Tensor all = Inputs().integers(for_all({2 * ranks, 3}), is_signed(dtype) ? -3 : 0, 4, dtype);
    for (const Reduce reduce : kReductions) {
      SCOPED_TRACE(detail::concat(dtype, ", reduction ", static_cast<int>(reduce)));
      const Tensor expected = reduce_ranks(all, reduce);
      EXPECT_TRUE(always_gives([&](In x) { return all_reduce(x[0], group, reduce); }, {all[rank]},
                               IsClose(expected)));
      EXPECT_TRUE(always_gives([&](In x) { return reduce_scatter(x[0], group, reduce); }, {all[rank]},
                               IsClose(own_rows(expected))));
    }
  }
}

TEST_F(Collectives, MoveEveryDtype) {
  for (const DType dtype : kAllDTypes) {
    const Tensor all = Inputs().integers(for_all({2, 3}), 0, dtype == bool_ ? 2 : 100, dtype);
    EXPECT_TRUE(always_gives([&](In x) { return all_gather(x[0], group); }, {all[rank]},
                             IsExactly(flatten(all, 0, 1))));
    EXPECT_TRUE(always_gives([&](In x) { return broadcast(x[0], group, ranks - 1); }, {all[rank]},
                             IsExactly(all[ranks - 1])));
  }
}

TEST_F(Collectives, TakeScalarsEmptyTensorsAndViews) {
  const Tensor all = counting(for_all({2, 3}));
  EXPECT_TRUE(always_gives([&](In x) { return all_gather(x[0], group); }, {full({}, rank, i32)},
                           IsExactly(counting({ranks}, i32))));
  EXPECT_TRUE(always_gives([&](In x) { return all_gather(all_reduce(x[0] + 1, group), group); },
                           {zeros({0, 2})}, HasType(f32, {0, 2})));
  EXPECT_TRUE(always_gives([&](In x) { return all_reduce(transpose(x[0] * 1), group); }, {all[rank]},
                           IsExactly(transpose(sum(all, 0)))));
  EXPECT_TRUE(always_gives([&](In x) { return all_reduce((x[0] * 1)[1], group); }, {all[rank]},
                           IsExactly(sum(all, 0)[1])));
  const auto reads_its_input_again = [&](In x) {
    const Tensor doubled = 2 * x[0];
    return all_reduce(all_reduce(doubled, group), group) - doubled;
  };
  EXPECT_TRUE(
      always_gives(reads_its_input_again, {all[rank]}, IsExactly(2 * ranks * sum(all, 0) - 2 * all[rank])));
}

TEST_F(Collectives, CrossSeveralSegments) {
  const int64_t length = int64_t{ranks} * (4'500'001 / ranks);  // 18 MB
  const Tensor ramp = arange(length);
  const Tensor own = ramp + rank;
  const Tensor total = ranks * ramp + ranks * (ranks - 1) / 2;
  const auto are_equal = [](const Tensor& a, const Tensor& b) { return all(a == b).item<bool>(); };
  EXPECT_TRUE(are_equal(all_reduce(own, group), total));
  EXPECT_TRUE(are_equal(reduce_scatter(own, group), own_rows(total)));
  EXPECT_TRUE(are_equal(all_gather(own_rows(ramp), group), ramp));
  EXPECT_TRUE(are_equal(broadcast(own, group), ramp));
}

TEST_F(Collectives, GiveEveryRankTheBitsOfASumInOrderOfRank) {
  Inputs inputs;
  const Tensor all = inputs.normal(for_all({1001})) * exp(inputs.uniform(for_all({1001}), -9, 9));
  Tensor expected = all[0];
  for (int other = 1; other < ranks; ++other) expected = expected + all[other];
  EXPECT_THAT(all_reduce(all[rank], group), IsExactly(expected));
}

TEST_F(Collectives, KeepNansAndAverageHalvesWithoutOverflow) {
  const Tensor one_nan_each = where(arange(ranks) == rank, kNan, ones({ranks}));
  for (const Reduce reduce : kReductions)
    EXPECT_THAT(all_reduce(one_nan_each, group, reduce), HasValues(std::vector(ranks, kNan)));
  EXPECT_THAT(all_reduce(full({}, 60'000, f16), group, Reduce::mean), IsTensor(f16, {}, {60'000}, kExact));
}

TEST_F(Collectives, HaveTheGradientsOfTheSumOfAllRanksLosses) {
  struct Case {
    Expression on_ranks;
    std::function<Tensor(const Tensor& all, int rank)> alone;
  };
  std::vector<Case> cases{{[&](In x) { return broadcast(x[0], group, ranks - 1); },
                           [&](const Tensor& all, int) { return all[-1]; }},
                          {[&](In x) { return all_gather(x[0], group); },
                           [&](const Tensor& all, int) { return flatten(all, 0, 1); }}};
  for (const Reduce reduce : kReductions) {
    cases.push_back({[&, reduce](In x) { return all_reduce(x[0], group, reduce); },
                     [reduce](const Tensor& all, int) { return reduce_ranks(all, reduce); }});
    cases.push_back(
        {[&, reduce](In x) { return reduce_scatter(x[0], group, reduce); },
         [reduce](const Tensor& all, int of) { return expand_dims(reduce_ranks(all, reduce)[of], 0); }});
  }
  const Tensor all = Inputs().integers(for_all({ranks, 5}), 0, 3, f64);  // with ties
  const auto loss = [](const Tensor& y, int of) { return sum(sin(y + of) * (1 + counting(y.shape(), f64))); };
  for (const Case& tested : cases) {
    const Expression total = [&](In x) {
      Tensor sum_of_losses = loss(tested.alone(x[0], 0), 0);
      for (int of = 1; of < ranks; ++of) sum_of_losses = sum_of_losses + loss(tested.alone(x[0], of), of);
      return sum_of_losses;
    };
    const Function gradient = gradient_of([&](In x) { return loss(tested.on_ranks(x), rank); });
    const Tensor expected = gradient_of(total)({all})[0][rank];
    EXPECT_TRUE(always_gives([&](In x) { return gradient(x)[0]; }, {all[rank]}, IsClose(expected)))
        << "case " << &tested - cases.data();
  }
}

TEST_F(Collectives, HaveForwardDerivatives) {
  const auto f = [&](const Tensor& x) { return broadcast(square(x), group) + all_reduce(x, group); };
  EXPECT_THAT(jvp(f, full({}, 3.0 + rank), ones({})).tangent, HasValues({6.0 + ranks}));
}

TEST_F(Collectives, RunInBranchesAndLoops) {
  const Tensor own = full({}, rank + 1.0);
  const double total = ranks * (ranks + 1) / 2.0;
  for (const bool taken : {false, true}) {
    const auto branch = [&](In x) {
      return cond(x[1], [&] { return all_reduce(x[0], group); }, [&] { return broadcast(x[0], group); });
    };
    EXPECT_TRUE(always_gives(branch, {own, full({}, taken, bool_)}, HasValues({taken ? total : 1})));
  }
  const auto until_all_pass_ten = [&](In x) {
    return while_loop([&](const Tensor& y) { return all_reduce(y < 10, group, Reduce::max); },
                      [](const Tensor& y) { return y + 1; }, x[0]);
  };
  EXPECT_TRUE(always_gives(until_all_pass_ten, {own}, HasValues({10.0 + rank})));
}

TEST_F(Collectives, AreDifferentiatedThroughSubgraphs) {
  const auto layer = [&](const Tensor& x, const Tensor& w) {
    barrier(group);
    return tanh(x * w + all_reduce(square(x), group, Reduce::mean));
  };
  const std::vector<Expression> forms{
      [&](In x) { return scan(layer, x[0], x[1]); },
      [&](In x) { return scan(layer, x[0], TensorList{x[1][0], x[1][1]}); },
      [&](In x) { return remat(layer)(remat(layer)(x[0], x[1][0]), x[1][1]); },
      [&](In x) {
        return cond(
            x[1][0][0] < 100, [&] { return layer(layer(x[0], x[1][0]), x[1][1]); }, [&] { return x[0]; });
      }};
  Inputs source(rank);
  const TensorList inputs{source.normal({3}), source.normal({2, 3})};
  const auto both_gradients = [](const Expression& f) -> Expression {
    return [gradient = gradient_of([f](In x) { return sum(f(x)); })](In x) {
      const TensorList parts = gradient(x);
      return parts[0] + 2 * parts[1];
    };
  };
  const Tensor unrolled = both_gradients([&](In x) { return layer(layer(x[0], x[1][0]), x[1][1]); })(inputs);
  for (const Expression& form : forms)
    EXPECT_TRUE(always_gives(both_gradients(form), inputs, IsClose(unrolled)))
        << "form " << &form - forms.data();
}

TEST_F(Collectives, TreatTheLanesOfAVmapAlike) {
  const std::vector<TensorFunction> functions{[&](const Tensor& x) { return all_reduce(x, group); },
                                              [&](const Tensor& x) { return broadcast(x, group); },
                                              [&](const Tensor& x) { return all_gather(x, group); },
                                              [&](const Tensor& x) { return reduce_scatter(x, group); }};
  const Tensor lanes = Inputs(rank).normal({2, 2 * ranks, 3});
  for (const TensorFunction& f : functions) {
    const Tensor expected = stack({f(lanes[0]), f(lanes[1])});
    EXPECT_TRUE(always_gives([&](In x) { return vmap(f)(x[0]); }, {lanes}, IsExactly(expected)));
  }
}

TEST_F(Collectives, MatchBetweenRanksThatUseThemDifferently) {
  // Only rank 0 could merge the first two, only it uses the third, and only it needs the last one first.
  const auto f = [&](In x) {
    const Tensor first = all_reduce(rank == 0 ? x[0] : matmul(x[0], x[0]), group);
    const Tensor second = all_reduce(x[0], group);
    const Tensor third = all_gather(x[0], group);
    const Tensor last = broadcast(x[0], group);
    return rank == 0 ? matmul(last, last) * sum(third) / ranks + second + first : first + second + last;
  };
  EXPECT_TRUE(always_gives(f, {ones({1, 1})}, HasValues({2.0 * ranks + 1})));
}

TEST_F(Collectives, ThatDifferAreNamedOnEveryRankAndTheNextOnesWork) {
  if (ranks == 1) GTEST_SKIP() << "needs several ranks";
  const bool is_odd_one = rank == ranks - 1;
  const std::string odd_one = detail::concat("but rank ", ranks - 1, " is at ");
  EXPECT_ERROR(all_reduce(ones({is_odd_one ? 4 : 3}), group), "rank 0 is at all_reduce (sum) of f32[3]",
               odd_one + "all_reduce (sum) of f32[4]");
  EXPECT_ERROR(all_reduce(ones({3}, is_odd_one ? i32 : f32), group), "f32[3]", "i32[3]");
  EXPECT_ERROR(all_reduce(ones({3}), group, is_odd_one ? Reduce::max : Reduce::sum), "(sum)", "(max)");
  EXPECT_ERROR(broadcast(ones({3}), group, is_odd_one ? 1 : 0), "from rank 0", "from rank 1");
  const auto f = [&](In x) {
    const Tensor agreed = all_reduce(x[0], group);
    if (is_odd_one) barrier(group);
    return TensorList{agreed, all_gather(x[0], group), all_reduce(x[0] + 1, group)};
  };
  for (const Execution execution : kAllExecutions) {
    EXPECT_ERROR(run(execution, f, {ones({3})}), "all_gather of f32[3]", odd_one + "barrier");
    EXPECT_THAT(all_reduce(ones({}), group), HasValues({1.0 * ranks}));
  }
}

TEST_F(Collectives, UnderWayEndBeforeABadIndexIsThrown) {
  const Function f = prepare(Execution::compiled, [&](In x) {
    const Tensor total = all_reduce(x[0] + 1, group);
    return TensorList{take(x[0], x[1], 0), total};
  });
  const Tensor x = zeros({500'000});
  EXPECT_INDEX_ERROR(f({x, full({1}, 500'000, i32)}), "out of range");
  EXPECT_THAT(min(f({x, zeros({1}, i32)})[1]), HasValues({1.0 * ranks}));
}

TEST_F(Collectives, RefuseBadArguments) {
  EXPECT_ERROR(broadcast(ones({2}), group, ranks), "broadcast", "root", "0 to ");
  EXPECT_ERROR(reduce_scatter(ones({}), group), "reduce_scatter", "[]", "axis 0");
  EXPECT_ERROR(all_reduce(Tensor(), group), "all_reduce");
  if (ranks == 1) return;
  EXPECT_ERROR(reduce_scatter(ones({ranks + 1}), group), "reduce_scatter", "equal parts");
}

TEST(LoneGroup, AddsNoOp) {
  const Function communicating = [alone = Group()](In x) {
    barrier(alone);
    return TensorList{reduce_scatter(
        all_gather(broadcast(all_reduce(exp(x[0]), alone, Reduce::mean), alone), alone), alone)};
  };
  EXPECT_EQ(traced_text(communicating, {ones({3})}),
            traced_text([](In x) { return TensorList{exp(x[0])}; }, {ones({3})}));
}

}  // namespace
}  // namespace weft::test
