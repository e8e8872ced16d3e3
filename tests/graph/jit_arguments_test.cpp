#include <weft/graph/transforms/jit.h>

#include "graph/models.h"
#include "support/matchers.h"

namespace weft::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Tensor doubled(const Tensor& x) { return x * 2; }

TEST(JitArguments, OnlyANewTypeOfTensorTracesAgainAndSaysWhy) {
  const auto f = jit(doubled);
  const auto reason_after = [&](const Tensor& x) {
    EXPECT_THAT(f(x), IsExactly(doubled(x)));
    return f.stats().last_reason;
  };

  EXPECT_EQ(reason_after(ones({2, 17})), "first call");
  EXPECT_EQ(reason_after(ones({2, 19})), "argument 0: axis 1 changed from 17 to 19");
  EXPECT_EQ(reason_after(ones({0})), "argument 0: rank changed from 2 to 1");
  EXPECT_EQ(reason_after(arange(3)), "argument 0: dtype changed from f32 to i32");
  reason_after(full({2, 17}, 3.0));
  EXPECT_EQ(f.stats().traces, 4);
  EXPECT_EQ(f.stats().compiles, 4);
}

TEST(JitArguments, ANewNumberTracesAgainButCompilesNothing) {
  const auto f = jit([](const Tensor& x, double a, double b) { return x * a + b; });

  for (const double a : {0.0, 1.0, 2.0, -0.5}) EXPECT_THAT(f(number(3), a, 2.0), HasValues({3 * a + 2}));

  EXPECT_EQ(f.stats().traces, 4);
  EXPECT_EQ(f.stats().compiles, 1);
  EXPECT_EQ(f.stats().last_reason, "argument 1: value changed from 2 to -0.5");
}

TEST(JitArguments, NoFieldGoesStale) {
  struct Model {
    std::vector<Tensor> terms;
    std::optional<Param> bias;
    std::variant<int, double> offset;
    std::string name;
    Static<std::vector<int>> sizes{{}};
    Switch gate;
  } model;
  const auto f = jit([](const Model& m) {
    Tensor total = number(static_cast<double>(m.offset.index() + m.name.size() + m.sizes->size()));
    for (const Tensor& term : m.terms) total = total + term;
    return m.gate(m.bias ? total + m.bias->value() : total);
  });
  const auto expect = [&](double result, const std::string& reason) {
    EXPECT_THAT(f(model), HasValues({result}));
    EXPECT_THAT(f.stats().last_reason, HasSubstr(reason));
  };

  expect(0, "first call");
  model.terms.push_back(number(1));
  expect(2, "terms: length changed from 0 to 1");
  model.bias.emplace(number(1));
  expect(4, "bias: presence");
  model.offset = 0.0;
  expect(6, "offset: alternative");
  model.name = "a";
  expect(8, "name: text changed");
  model.sizes = std::vector{1};
  expect(10, "sizes: the static value changed");
  set_mode(model, Mode::eval);
  expect(5, "gate.mode: mode changed from train to eval");
  model.terms[0] = number(2);
  model.bias = Param(number(2));
  expect(7, "gate.mode");
  EXPECT_EQ(f.stats().traces, 7);
}

TEST(JitArguments, TiesArePartOfTheKey) {
  const auto f = jit([](const Param& written, const Param& read) {
    written.assign(written.value() + 1);
    return read.value();
  });
  const Param a(number(1));
  const Param b(number(10));

  EXPECT_THAT(f(a, b), HasValues({10}));
  EXPECT_THAT(f(a, a), HasValues({3}));
  EXPECT_EQ(f.stats().last_reason, "argument 1: what it is tied to changed");
  EXPECT_THAT(f(b, a), HasValues({3}));
  EXPECT_EQ(f.stats().traces, 2);
}

TEST(JitArguments, MayBeJoinedByStdTieAndHaveTheirModeSet) {
  const auto f = jit([](std::tuple<Affine&, Switch&> both) {
    std::get<0>(both).bias.assign(zeros({2}));
    set_mode(both, Mode::eval);
  });

  for (int call = 0; call < 2; ++call) {
    Affine layer;
    Switch gate;
    f(std::tie(layer, gate));
    EXPECT_THAT(layer.bias.value(), HasValues({0, 0}));
    EXPECT_EQ(gate.mode.get(), Mode::eval);
  }
  EXPECT_EQ(f.stats().traces, 1);
}

TEST(JitArguments, ChangingTheirStructureIsAnErrorThatNamesThePath) {
  Network model;
  const auto change = [&](void (*edit)(Network&)) { jit(edit)(model); };

  EXPECT_ERROR(change([](Network& m) { m.depth = 3; }), "argument 0, depth", "from 2 to 3");
  EXPECT_ERROR(change([](Network& m) { m.layers.pop_back(); }), "argument 0, layers", "length");
  EXPECT_ERROR(change([](Network& m) { m.table = m.table + 1; }), "table", "replaced");
  EXPECT_ERROR(change([](Network& m) { m.layers[1].bias = Param(ones({2})); }), "layers.1.bias", "replaced");
  EXPECT_ERROR(change([](Network& m) { m.keys.assign(ones({3})); }), "keys", "from 2 to 3");
  EXPECT_EQ(model.depth, 2);
  EXPECT_THAT(model.keys.value(), HasValues({0, 0}));
}

TEST(JitResults, MayBeAnyTree) {
  struct Report {
    std::map<std::string, Tensor> named;
    std::optional<Tensor> absent;
    Tensor undefined;
    std::pair<int, Affine> made;
  };
  const auto f = jit([](const Tensor& x) {
    const Tensor y = x + 1;
    return Report{.named = {{"input", x}, {"once", y}, {"twice", y}}, .made = {7, Affine{Param(y)}}};
  });

  const Report first = f(number(1));
  const Report second = f(number(5));
  second.made.second.bias.assign(number(0));

  EXPECT_THAT(detail::tensors_of(detail::tree_ref(second)),
              ElementsAre(HasValues({5}), HasValues({6}), HasValues({6})));
  EXPECT_EQ(second.made.first, 7);
  EXPECT_THAT(first.made.second.weight.value(), HasValues({2}));
  EXPECT_THAT(first.made.second.bias.value(), HasValues({10, 20}));
}

TEST(Jit, ANestedCallJoinsTheOuterGraph) {
  const auto inner = jit(doubled);
  const auto outer = jit([&](const Tensor& x) { return inner(inner(x)); });

  EXPECT_THAT(outer(number(3)), HasValues({12}));
  EXPECT_EQ(inner.stats().compiles, 0);
}

TEST(Jit, ForgetsTheLeastRecentlyUsedTrace) {
  const auto f = jit(doubled, {.cache_size = 2});

  for (const int64_t size : {1, 2, 1, 3, 1}) f(ones({size}));
  EXPECT_EQ(f.stats().traces, 3);
  f(ones({2}));

  EXPECT_EQ(f.stats().traces, 4);
  EXPECT_ERROR(jit(doubled, {.cache_size = 0}), "cache_size is 0");
}

TEST(Jit, RunsOnTheOneDeviceOfItsArguments) {
  const auto f = jit([](const Tensor& a, const Tensor& b) { return a + b + ones({2}); });
  const Tensor here = ones({2});
  const Tensor there = to(here, Device::reference());

  EXPECT_EQ(f(here, here).device(), Device::cpu());
  EXPECT_EQ(f(there, there).device(), Device::reference());
  EXPECT_THAT(f(there, there), HasValues({3, 3}));
  EXPECT_ERROR(f(here, there), "one device", "cpu", "reference");
}

TEST(Jit, ATracedTensorCannotBeReadInsideOrUsedOutside) {
  Tensor escaped;
  jit([&](const Tensor& x) { escaped = x + 1; })(number(1));

  EXPECT_ERROR(jit([](const Tensor& x) { return x.item<float>(); })(number(1)), "being traced");
  EXPECT_ERROR(escaped + 1, "escaped");
  EXPECT_ERROR(escaped.item<float>(), "escaped");
  EXPECT_ERROR(jit(doubled)(escaped), "escaped");
  EXPECT_ERROR(Param(number(1)).assign(escaped), "escaped");
}

}  // namespace
}  // namespace weft::test
