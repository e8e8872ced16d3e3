#include <weft/core/ops.h>
#include <weft/core/ops/linalg.h>
#include <weft/graph/inspect/profile.h>
#include <weft/graph/module/update.h>
#include <weft/graph/transforms/jit.h>
#include <weft/graph/transforms/vmap.h>
#include <weft/io/safetensors.h>
#include <weft/optim/muon.h>
#include <weft/optim/optimizer.h>
#include <weft/optim/rules.h>
#include <weft/optim/shampoo.h>
#include <weft/optim/soap.h>

#include <map>
#include <ranges>
#include <string>

#include "support/inputs.h"
#include "support/matchers.h"

// SOAP, Shampoo and Muon.
namespace weft::test {
namespace {

using enum DType;
using optim::Transformation;
using Weights = std::map<std::string, Param>;

Weights weights_of(const State& values) {
  Weights weights;
  for (const auto& [name, value] : values) weights.emplace(name, Param(value));
  return weights;
}

State drawn_like(const State& values, Inputs& source) {
  State drawn;
  for (const auto& [name, value] : values) drawn.set(name, source.normal(value.shape(), value.dtype()));
  return drawn;
}

void update_once(const Weights& weights, const Optimizer& optimizer, const State& grads) {
  optimizer.update(weights, grads);
}

/// Weights with their optimizer and its compiled update.
struct Training {
  Weights weights;
  Optimizer optimizer;
  Jitted<decltype(&update_once)> compiled = jit(update_once);

  Training(const State& initial, const Transformation& transformation)
      : weights(weights_of(initial)), optimizer(weights, transformation) {}

  void step(const State& grads) const { compiled(weights, optimizer, grads); }
  Tensor operator[](const std::string& name) const { return weights.at(name).value(); }
  State everything() const { return state(std::tie(weights, optimizer)); }
};

// Agreement with other implementations ----------------------------------------------------------------

/// The settings are those of fixtures/make_second_order.py.
Transformation fixture_case(const std::string& name) {
  const bool merged = name.ends_with("merged");
  if (name.starts_with("soap")) {
    optim::SoapOptions options{0.01, 0.9, 0.99, 1e-8, 0.1, 3, 6};
    if (merged) options.shampoo_beta = 0.8;
    options.precondition_1d = options.merge_dims = merged;
    options.normalize_grads = name == "soap_normalized";
    options.correct_bias = !options.normalize_grads;
    return optim::soap(options);
  }
  if (name.starts_with("shampoo"))
    return optim::shampoo({0.01, 0.9, 0.99, 1e-8, 0.1, 3, 6, merged ? 1e-2 : 1e-6, merged, merged});
  using enum optim::MuonScale;
  return optim::muon({.learning_rate = 0.01,
                      .nesterov = name != "muon_plain_momentum",
                      .scale = name == "muon_like_adamw" ? match_adamw : original,
                      .b2 = 0.99});
}

void expect_follows_fixture(const std::string& name, DType dtype, bool is_compiled) {
  SCOPED_TRACE(detail::concat(dtype, " on ", default_device(), is_compiled ? ", compiled" : ", eager"));
  const State fixture = io::load_safetensors(WEFT_SECOND_ORDER_FIXTURES);
  // In f64 all that is left is the fixture's own rounding.
  const Tolerance tolerance = dtype == f64 ? Tolerance{1e-8, 1e-7} : Tolerance{1e-5, 0};
  State initial;
  for (const std::string param : {"square", "tall", "wide", "cube", "vector"})
    initial.set(param, cast(fixture.at("initial/" + param), dtype));
  const Training training(initial, fixture_case(name));
  for (int64_t t = 0; t < 20; ++t) {
    State grads;
    for (const auto& [param, value] : initial) grads.set(param, cast(fixture.at("grads/" + param)[t], dtype));
    is_compiled ? training.step(grads) : update_once(training.weights, training.optimizer, grads);
    for (const auto& [param, value] : initial) {
      ASSERT_THAT(training[param], Approximates(fixture.at(detail::concat(name, '/', param))[t], tolerance))
          << param << " after step " << t;
    }
  }
}

std::string name_of_case(const ::testing::TestParamInfo<std::string>& info) { return info.param; }

using SecondOrderPeer = ::testing::TestWithParam<std::string>;

TEST_P(SecondOrderPeer, IsFollowedForTwentySteps) {
  expect_follows_fixture(GetParam(), f32, true);
  expect_follows_fixture(GetParam(), f32, false);
  expect_follows_fixture(GetParam(), f64, true);
  const DeviceScope scope(Device::reference());
  expect_follows_fixture(GetParam(), f32, true);
}

INSTANTIATE_TEST_SUITE_P(, SecondOrderPeer,
                         ::testing::Values("soap", "soap_merged", "soap_normalized", "shampoo",
                                           "shampoo_merged", "muon", "muon_like_adamw",
                                           "muon_plain_momentum"),
                         name_of_case);

// What holds for all three ----------------------------------------------------------------------------

struct Settings {
  optim::Hyper learning_rate = 0.01;
  optim::Hyper b1 = 0.9;
  optim::Hyper b2 = 0.95;
  std::optional<Filter> stacked;
};

class SecondOrder : public ::testing::TestWithParam<std::string> {
 protected:
  static Transformation make(const Settings& settings = {}) {
    const auto& [rate, b1, b2, stacked] = settings;
    if (GetParam() == "muon")
      return optim::muon({.learning_rate = rate, .momentum = b1, .b1 = b1, .b2 = b2, .stacked = stacked});
    if (GetParam() == "shampoo")
      return optim::shampoo(
          {.learning_rate = rate, .b1 = b1, .b2 = b2, .precondition_frequency = 2, .stacked = stacked});
    return optim::soap(
        {.learning_rate = rate, .b1 = b1, .b2 = b2, .precondition_frequency = 2, .stacked = stacked});
  }

  Inputs source;
};

INSTANTIATE_TEST_SUITE_P(, SecondOrder, ::testing::Values("soap", "shampoo", "muon"), name_of_case);

void expect_finite_with_orthonormal_bases(const Training& training) {
  for (const auto& [path, value] : training.everything()) {
    EXPECT_TRUE(all(isfinite(value)).item<bool>()) << path;
    if (path.find("bases") == std::string::npos) continue;
    EXPECT_THAT(linalg::gram(value), IsClose(eye(value.shape(0)))) << path;
  }
}

TEST_P(SecondOrder, StaysFiniteOnZeroRankOneTinyAndHugeGradients) {
  const State initial{{"matrix", zeros({7, 5})}, {"cube", zeros({2, 3, 4})}, {"vector", zeros({5})}};
  for (const bool is_rank_one : {false, true}) {
    for (const double scale : {0.0, 1e-42, 1e-30, 1e-20, 1e-17, 1e-8, 1.0, 1e17, 1e25, 3e38}) {
      SCOPED_TRACE(detail::concat("scale ", scale, is_rank_one ? ", rank one" : ""));
      const Training training(initial, make());
      for (int t = 0; t < 5; ++t) {
        State grads;
        for (const auto& [name, value] : initial)
          grads.set(name, source.uniform(value.shape(), is_rank_one ? scale : -scale, scale));
        training.step(grads);
      }
      expect_finite_with_orthonormal_bases(training);

      for (int t = 0; t < 3; ++t) training.step(drawn_like(initial, source));
      expect_finite_with_orthonormal_bases(training);
      for (const auto& [name, value] : initial)
        EXPECT_GT(max(abs(training[name])).item<double>(), 1e-3) << name;
    }
  }
}

TEST_P(SecondOrder, HugeGradientsMoveWeightsAsOrdinaryOnesDo) {
  const State initial{{"w", zeros({4, 4})}, {"b", zeros({4})}};
  const Training ordinary(initial, make());
  const Training huge(initial, make());
  for (int t = 0; t < 7; ++t) {
    State grads;
    State scaled;
    for (const auto& [name, value] : drawn_like(initial, source)) {
      grads.set(name, value / max(abs(value)));  // with one peak, all are scaled down alike
      scaled.set(name, grads.at(name) * 1e38);
    }
    ordinary.step(grads);
    huge.step(scaled);
  }
  EXPECT_THAT(huge["w"], IsClose(ordinary["w"]));
  EXPECT_THAT(huge["b"], IsClose(ordinary["b"]));
}

TEST_P(SecondOrder, AZeroGradientMovesNothing) {
  const State nothing{{"w", zeros({4, 3})}, {"b", zeros({3})}};
  const Training training(nothing, make());
  for (int t = 0; t < 5; ++t) training.step(nothing);
  EXPECT_THAT(training["w"], IsExactly(zeros({4, 3})));
  EXPECT_THAT(training["b"], IsExactly(zeros({3})));
}

TEST_P(SecondOrder, AGradientThatIsNotFiniteIsNamedAndChangesNothing) {
  const State initial{{"early", ones({2, 2})}, {"late", ones({2, 2})}};
  const Training training(initial, make());
  for (const double bad : {kNan, kInf, -kInf}) {
    std::vector<TensorMatcher> before;  // on the host: holding the tensors would prevent updates in place
    for (const auto& [path, value] : training.everything()) before.push_back(IsExactly(value));
    const State grads{{"early", eye(2)}, {"late", test::make(f32, {2, 2}, {1, bad, 0, 1})}};
    EXPECT_ERROR(training.step(grads), "\"late\"", "NaN");
    EXPECT_ERROR(update_once(training.weights, training.optimizer, grads), "\"late\"", "NaN");
    for (size_t i = 0; const auto& [path, value] : training.everything())
      EXPECT_THAT(value, before[i++]) << path;
    training.step(drawn_like(initial, source));
  }
}

TEST_P(SecondOrder, TakesParametersOfAnyShapeAndFloatType) {
  const State initial{{"scalar", zeros({})},         {"empty", zeros({0, 3})},
                      {"row", zeros({1, 4})},        {"single", zeros({1, 1})},
                      {"half", zeros({3, 2}, bf16)}, {"kernel", zeros({3, 2, 1, 2})}};
  const Training training(initial, make());
  for (int t = 0; t < 4; ++t) training.step(drawn_like(initial, source));
  for (const auto& [name, value] : initial) {
    EXPECT_THAT(training[name], HasType(value.dtype(), value.shape()));
    EXPECT_TRUE(all(isfinite(training[name]) & (training[name] != 0)).item<bool>()) << name;
  }
}

TEST_P(SecondOrder, StackedLayersAreUpdatedAsIfTheyWereApart) {
  // The eigenvectors of a first Gram matrix are unique only at full rank.
  const Shape layer = GetParam() == "muon" ? Shape{4, 6} : Shape{4, 4};
  const State initial{{"stack.w", source.normal(Shape{3}.followed_by(layer))},
                      {"stack.b", source.normal({3, 4})},
                      {"head", source.normal({4, 4})}};
  const auto unstacked = [](const State& values) {
    State parts{{"head", values.at("head")}};
    for (int i = 0; i < 3; ++i) {
      parts.set(detail::concat('w', i), values.at("stack.w")[i]);
      parts.set(detail::concat('b', i), values.at("stack.b")[i]);
    }
    return parts;
  };
  const Training together(initial, make({.stacked = path("stack.*")}));
  const Training apart(unstacked(initial), make());
  for (int t = 0; t < 7; ++t) {
    const State grads = drawn_like(initial, source);
    together.step(grads);
    apart.step(unstacked(grads));
  }
  for (const auto& [name, value] : unstacked(state(together.weights)))
    EXPECT_THAT(value, IsClose(apart[name])) << name;
  EXPECT_ERROR(Training({{"w", ones({})}}, make({.stacked = everything})), "stacked", "[]");
}

TEST_P(SecondOrder, TenRatesAndBetasCompileOnce) {
  const State grads{{"w", source.normal({4, 3})}, {"b", source.normal({3})}};
  const auto step = jit(update_once);
  std::vector<double> moved;
  for (int i = 0; i < 10; ++i) {
    const Training trial(grads, make({0.01 * (i + 1), 0.1 * i, 0.8 - 0.1 * (i % 9)}));
    for (int t = 0; t < 3; ++t) step(trial.weights, trial.optimizer, grads);
    moved.push_back(sum(abs(trial["b"] - grads.at("b"))).item<double>());
  }
  EXPECT_EQ(step.stats().compiles, 1);
  EXPECT_NEAR(moved.back() / moved.front(), 10, 0.5);  // a steady gradient makes the betas immaterial
}

TEST_P(SecondOrder, HyperparametersAreSetBetweenSteps) {
  const State initial{{"w", source.normal({4, 4})}, {"b", source.normal({3})}};
  Training changed(initial, make());
  const Training direct(initial, make({0.03, 0.9, 0.5}));
  changed.optimizer.set_hyper("learning_rate", 0.03);
  changed.optimizer.set_hyper("b2", 0.5);
  for (int t = 0; t < 4; ++t) {
    const State grads = drawn_like(initial, source);
    changed.step(grads);
    direct.step(grads);
  }
  EXPECT_THAT(changed["w"], IsClose(direct["w"]));
  EXPECT_THAT(changed["b"], IsClose(direct["b"]));
  EXPECT_ERROR(changed.optimizer.set_hyper("b2", 1), "b2");
}

Compiled compiled_for(int layers, const Transformation& transformation) {
  State values;
  for (int i = 0; i < layers; ++i) {
    values.set(detail::concat("up", i), ones({64, 32}));
    values.set(detail::concat("down", i), ones({32, 64}));
    values.set(detail::concat("bias", i), ones({32}));
  }
  const Training training(values, transformation);
  return training.compiled.trace(training.weights, training.optimizer, values).lower().compile();
}

TEST_P(SecondOrder, TwelveLayersNeedNoMoreDistinctKernelsOrScratchMemoryThanTwo) {
  const Compiled two = compiled_for(2, make());
  const Compiled twelve = compiled_for(12, make());
  // The text has a block in braces for each distinct loop, and for each branch that has been planned.
  const auto blocks = [](const Compiled& compiled) {
    return std::ranges::distance(std::views::split(to_string(compiled), std::string_view("{\n")));
  };
  EXPECT_GT(twelve.kernels(), 5 * two.kernels());
  EXPECT_GT(blocks(two), 5);
  EXPECT_EQ(blocks(twelve), blocks(two));
  EXPECT_LT(twelve.arena_bytes() - two.arena_bytes(), 32 * 32 * 4) << "a slot is not updated in place";
}

TEST_P(SecondOrder, SlotsAreUpdatedInPlaceBehindAGateToo) {
  const Transformation gated = optim::chain(optim::skip_if_nonfinite(), make());
  EXPECT_LT(compiled_for(12, gated).arena_bytes() - compiled_for(2, gated).arena_bytes(), 32 * 32 * 4);
}

TEST_P(SecondOrder, AccumulatesBatchesAndSurvivesABadOne) {
  const State initial{{"w", source.normal({4, 4})}};
  const Training accumulating(initial, optim::chain(optim::accumulate(2), make()));
  const Training direct(initial, make());
  for (int t = 0; t < 4; ++t) {
    const Tensor first = source.normal({4, 4});
    const Tensor second = source.normal({4, 4});
    accumulating.step({{"w", first}});
    EXPECT_ERROR(accumulating.step({{"w", second * kNan}}), "\"w\"", "NaN");
    accumulating.step({{"w", second}});
    direct.step({{"w", (first + second) / 2}});
  }
  EXPECT_THAT(accumulating["w"], IsClose(direct["w"]));
}

TEST_P(SecondOrder, BadOptionsAreNamed) {
  EXPECT_ERROR(make({.learning_rate = -1}), GetParam(), "learning_rate");
  EXPECT_ERROR(make({.b1 = 1}), GetParam(), GetParam() == "muon" ? "momentum" : "b1");
  EXPECT_ERROR(make({.b2 = -0.1}), GetParam(), "b2");
}

// Each by itself --------------------------------------------------------------------------------------

TEST(SecondOrderOptions, ThoseOfOneOptimizerAreNamedToo) {
  EXPECT_ERROR(optim::soap({.eps = 0}), "soap", "eps");
  EXPECT_ERROR(optim::soap({.precondition_frequency = 0}), "precondition_frequency");
  EXPECT_ERROR(optim::soap({.max_precond_dim = -1}), "max_precond_dim");
  EXPECT_ERROR(optim::soap({.shampoo_beta = -1}), "shampoo_beta");
  EXPECT_ERROR(optim::shampoo({.damping = 0}), "shampoo", "damping");
  EXPECT_ERROR(optim::muon({.ns_steps = 0}), "muon", "ns_steps");
}

TEST(SecondOrderOptions, VectorsCanBeSparedTheDecay) {
  const State initial{{"w", ones({2, 2})}, {"b", ones({2})}};
  for (const Transformation& transformation :
       {optim::soap({.learning_rate = 0.5, .weight_decay = 0.5, .decay_vectors = false}),
        optim::shampoo({.learning_rate = 0.5, .weight_decay = 0.5, .decay_vectors = false}),
        optim::muon({.learning_rate = 0.5, .weight_decay = 0.5, .decay_vectors = false})}) {
    Training training(initial, transformation);
    update(training.optimizer, {{"count", full({}, 1, i32)}});  // past the step that SOAP leaves out
    training.step({{"w", zeros({2, 2})}, {"b", zeros({2})}});
    EXPECT_THAT(training["w"], IsExactly(full({2, 2}, 0.75)));
    EXPECT_THAT(training["b"], IsExactly(ones({2})));
  }
}

TEST(Soap, ARefreshMovesBothMomentsWithTheBases) {
  Training training({{"w", zeros({2, 2})}}, optim::soap({.b1 = 0.5, .b2 = 0.5}));
  const Tensor momentum = make(f32, {2, 2}, {5, 6, 7, 8});
  // A zero gradient halves each of these before the refresh.
  update(training.optimizer, {{"count", full({}, 10, i32)},
                              {"slots.soap.w.grams.0", 2 * make(f32, {2, 2}, {1, 0, 0, 4})},
                              {"slots.soap.w.grams.1", 2 * make(f32, {2, 2}, {4, 0, 0, 1})},
                              {"slots.soap.w.m", 2 * momentum},
                              {"slots.soap.w.v", 2 * make(f32, {2, 2}, {1, 2, 3, 4})}});
  training.step({{"w", zeros({2, 2})}});

  const State slots = training.optimizer.slots("soap");
  EXPECT_THAT(slots.at("w.v"), HasValues({3, 4, 1, 2}));
  EXPECT_THAT(abs(slots.at("w.bases.0")), HasValues({0, 1, 1, 0}));
  EXPECT_THAT(matmul(matmul(slots.at("w.bases.0"), slots.at("w.m")), transpose(slots.at("w.bases.1"))),
              IsClose(momentum));
}

/// Steps 1 to 99 hold nine refreshes, each of two axes.
void expect_few_factorizations_in_100(detail::FunctionRef<void()> step) {
  const Profile steps = profile([&] {
    for (int t = 0; t < 100; ++t) step();
  });
  std::map<std::string, int64_t> calls;
  for (const Profile::Row& row : steps.rows) calls[row.name] += row.calls;
  EXPECT_EQ(calls["eigh"], 2);
  EXPECT_EQ(calls["qr"], 18);
}

TEST(Soap, StackedLayersAreFactoredOnlyOnTheStepsThatRefresh) {
  const State values{{"w", Inputs().normal({3, 4, 4})}};
  const Training training(values, optim::soap({.stacked = everything}));
  expect_few_factorizations_in_100([&] { training.step(values); });
}

TEST(Soap, SoIsAnEnsembleOfOptimizersUnderVmap) {
  const Tensor values = Inputs().normal({3, 4, 4});
  const auto ensemble = vmap([](const Tensor& value) {
    Weights weights = weights_of({{"w", value}});
    Optimizer optimizer(weights, optim::soap());
    return std::pair(std::move(weights), std::move(optimizer));
  })(values);
  const auto step = jit(vmap(update_once));
  expect_few_factorizations_in_100([&] { step(ensemble.first, ensemble.second, State{{"w", values}}); });
}

TEST(Muon, AKernelIsUpdatedAsTheMatrixOfItsOutputsByTheRest) {
  Inputs source;
  const Training training({{"kernel", zeros({5, 2, 3, 3})}, {"matrix", zeros({5, 18})}},
                          optim::muon({.learning_rate = 1}));
  for (int t = 0; t < 3; ++t) {
    const Tensor grad = source.normal({5, 2, 3, 3});
    training.step({{"kernel", grad}, {"matrix", flatten(grad, 1)}});
  }
  EXPECT_THAT(flatten(training["kernel"], 1), IsClose(training["matrix"]));
}

}  // namespace
}  // namespace weft::test
