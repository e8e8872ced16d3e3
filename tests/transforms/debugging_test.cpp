#include <weft/graph/transforms/derivatives.h>
#include <weft/graph/transforms/remat.h>
#include <weft/graph/transforms/vmap.h>

#include "transforms/fixtures.h"

// debug_print and check_nans.
namespace weft::test {
namespace {

using ::testing::ContainsRegex;

Tensor noisy_sine(X x) {
  debug_print("seen", x);
  return sin(x);
}

Tensor noisy_scan(X xs) {
  return scan([](X carry, X x) { return carry * noisy_sine(x); }, scalar(1), xs);
}

Tensor noisy_layers(X xs) {
  return scan([](X carry, X x) { return carry * noisy_sine(x); }, scalar(1), TensorList{xs[0], xs[1], xs[2]});
}

Tensor noisy_branch(X xs) {
  return sum(cond(xs[0] > 0, [&] { return noisy_sine(xs); }, [&] { return xs; }));
}

Tensor noisy_remat(X xs) { return sum(remat(noisy_sine)(xs)); }

std::string log_of(Execution execution, const TensorFunction& f, X x) {
  return stderr_of([&] { compute(execution, [&](In in) { return f(in[0]); }, {x}); });
}

TEST_IN_EACH_EXECUTION(DebugPrint, ShowsEveryCallAndTurnInOrder) {
  const Function f = prepare(execution, [](In in) {
    noisy_scan(in[0]);
    return TensorList{};
  });
  const std::string log = stderr_of([&] {
    f({make(f32, {71, 72})});
    f({make(f32, {73, 74})});
  });
  EXPECT_THAT(log, ContainsRegex("seen.*71.*seen.*72.*seen.*73.*seen.*74"));
  EXPECT_EQ(occurrences(log, "seen"), 4);
}

TEST_IN_EACH_EXECUTION(DebugPrint, IsSilentInTheBranchNotTaken) {
  EXPECT_EQ(log_of(execution, noisy_branch, -ones({3})), "");
}

TEST_IN_EACH_EXECUTION(DebugPrint, PrintsNoMoreOftenUnderDerivativesOrVmap) {
  const std::array<std::tuple<std::string_view, TensorFunction, int>, 5> cases{{
      {"plain", [](X xs) { return sum(noisy_sine(xs)); }, 1},
      {"scan over an axis", noisy_scan, 3},
      {"scan over a vector", noisy_layers, 3},
      {"cond", noisy_branch, 1},
      {"remat", noisy_remat, 1},
  }};
  for (const auto& [name, f, count] : cases) {
    SCOPED_TRACE(name);
    const auto prints = [&](const TensorFunction& g, const Shape& shape) {
      return occurrences(log_of(execution, g, ones(shape)), "seen");
    };
    EXPECT_EQ(prints(f, {3}), count);
    EXPECT_EQ(prints(grad(f), {3}), count);
    EXPECT_EQ(prints(hessian(f), {3}), count);
    EXPECT_EQ(prints(jacfwd(f), {3}), count);
    EXPECT_EQ(prints(vmap(grad(f)), {2, 3}), count);
  }
}

struct Root {
  Param shift;
  Tensor operator()(X x) const { return sqrt(x + shift.value()); }
};

struct Roots {
  std::vector<Root> layers;
  BatchStat steps{scalar(0)};
};

/// With an input of 1, each layer is given 1 again until one has a shift other than 0.
Roots make_roots(std::initializer_list<double> shifts) {
  Roots model;
  for (const double shift : shifts) model.layers.push_back({Param(scalar(shift))});
  return model;
}

Tensor unrolled(const Roots& model, X input) {
  Tensor x = input;
  for (const Root& layer : model.layers) x = layer(x);
  return x;
}

Tensor scanned(const Roots& model, X x) {
  return scan([](X h, const Root& layer) { return layer(h); }, x, model.layers);
}

Tensor repeated(const Roots& model, X x) {
  return scan([&](X h, std::tuple<> /*none*/) { return unrolled(model, h); }, x, std::tuple(), {.length = 2});
}

using Forward = Tensor (*)(const Roots&, X);

State checked_step(const Roots& model, Forward forward) {
  const auto step = [=](const Roots& roots, X x) {
    roots.steps.assign(roots.steps.value() + 1);
    return grad(roots, [&] { return square(forward(roots, x)); });
  };
  return jit(step, {.check_nans = true})(model, scalar(1));
}

TEST_ON_EACH_DEVICE(CheckNans, IsSilentOnACleanStep) {
  for (const Forward forward : {unrolled, scanned, repeated}) {
    const Roots model = make_roots({0, 3});
    const State expected = grad(model, [&] { return square(forward(model, scalar(1))); });
    expect_all_close(values_of(checked_step(model, forward)), values_of(expected));
    EXPECT_THAT(model.steps.value(), HasValues({1}));
  }
}

TEST_ON_EACH_DEVICE(CheckNans, NamesTheFirstOpAndItsPlaceAndChangesNoVariable) {
  for (const Forward forward : {unrolled, scanned, repeated}) {
    const Roots model = make_roots({0, -2, 0});
    EXPECT_ERROR(checked_step(model, forward), "sqrt made the first NaN", "layers.1.shift");
    EXPECT_THAT(model.steps.value(), HasValues({0}));
  }
}

TEST_ON_EACH_DEVICE(CheckNans, NamesTheOpWhoseGradientMadeIt) {
  for (const Forward forward : {unrolled, scanned}) {
    const Roots model = make_roots({0, -1});  // a zero cotangent meets the infinite slope of sqrt(0)
    EXPECT_ERROR(checked_step(model, forward), "for the gradient of sqrt", "layers.1.shift");
    EXPECT_THAT(model.steps.value(), HasValues({0}));
  }
}

TEST_ON_EACH_DEVICE(CheckNans, TellsANanThatWasPassedInFromOneThatWasMade) {
  EXPECT_ERROR(checked_step(make_roots({0, kNan}), unrolled), "a NaN that no op made");
}

}  // namespace
}  // namespace weft::test
