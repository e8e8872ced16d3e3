#include <weft/graph/transforms/grad.h>
#include <weft/graph/transforms/jit.h>

#include "graph/models.h"
#include "support/matchers.h"

namespace weft::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

TEST(State, KeepsTheOrderOfInsertionAndReplacesInPlace) {
  State entries{{"z", number(1)}, {"a", number(2)}};

  entries.set("z", number(3));

  EXPECT_THAT(paths_in(entries), ElementsAre("z", "a"));
  EXPECT_THAT(entries.at("z"), HasValues({3}));
  EXPECT_EQ(entries.find("b"), nullptr);
}

TEST(State, ErrorsNameThePath) {
  State entries = state(Network{});

  EXPECT_ERROR(entries.at("layers.1.wieght"), "\"layers.1.wieght\"", "nearest is \"layers.1.weight\"");
  EXPECT_ERROR(State().at("a"), "\"a\"", "empty");
  EXPECT_ERROR(entries.set("a", {}), "\"a\"", "undefined");
  EXPECT_ERROR(entries.add_alias("mean", "keys"), "\"mean\"", "already in use");
}

TEST(Split, GivesEachLeafToTheFirstFilterThatChoosesIt) {
  const auto [structure, adapters, params, rest] = split(Network{}, of<AdapterParam>, of<Param>, everything);

  EXPECT_THAT(paths_in(adapters), ElementsAre("adapter"));
  EXPECT_EQ(params.size(), 4);
  EXPECT_THAT(paths_in(rest), ElementsAre("mean", "keys", "table", "rngs.key", "rngs.count"));
}

TEST(Split, LeavesNoLeafBehind) {
  EXPECT_ERROR(split(Network{}, of<Param>), "split", "\"mean\"", "everything");
}

TEST(Merge, RestoresPlainFieldsAndModesAroundNewVariables) {
  const Network model{.depth = 9};
  set_mode(model, Mode::eval);
  auto [structure, params, rest] = split(model, of<Param>, everything);
  params.set("adapter", number(6));

  const Network merged = merge(structure, rest, params);

  EXPECT_EQ(merged.depth, 9);
  EXPECT_EQ(merged.gate.mode.get(), Mode::eval);
  EXPECT_THAT(merged.table, HasValues({7, 8}));
  EXPECT_THAT(merged.adapter.value(), HasValues({6}));
  EXPECT_THAT(model.adapter.value(), HasValues({5}));
}

TEST(Merge, NeedsEveryLeafExactlyOnce) {
  const Network model;
  const Structure<Network> structure(model);
  const State params = state(model, of<Param>);
  const State rest = state(model, !of<Param>);

  EXPECT_ERROR(merge(structure, params), "merge", "lacks \"mean\"", "\"rngs.count\"");
  EXPECT_ERROR(merge(structure, params, rest, params), "merge", "\"layers.0.weight\"", "two of the states");
  EXPECT_ERROR(merge(structure, params, rest, State{{"extra", number(1)}}), "merge", "\"extra\"");
}

TEST(Merge, MakesAPureFunctionThatCanBeCompiledAndDifferentiated) {
  const auto loss = [](const State& params, const Structure<Network>& structure, const State& rest) {
    const Network model = merge(structure, params, rest);
    return sum(model.gate(model.layers[1](model.table)));
  };
  const auto compiled = jit(grad(loss));

  for (int call = 0; call < 2; ++call) {
    const auto [structure, params, rest] = split(Network{}, of<Param>, everything);
    EXPECT_THAT(grad(loss)(params, structure, rest).at("layers.1.weight"), HasValues({14, 16}));
    EXPECT_THAT(compiled(params, structure, rest).at("layers.1.weight"), HasValues({14, 16}));
  }
  EXPECT_EQ(compiled.stats().traces, 1);
}

TEST(Split, WorksInsideJit) {
  const auto round_trip = jit([](const Affine& model) {
    const auto [structure, leaves] = split(model);
    return merge(structure, leaves)(ones({2}));
  });

  EXPECT_THAT(round_trip(Affine{}), HasValues({12, 23}));
}

TEST(Update, SetsWhatIsNamedAndNothingElse) {
  Network model;

  update(model, {{"layers.1.bias", zeros({2})}, {"table", ones({2})}});

  EXPECT_THAT(model.layers[0].bias.value(), HasValues({10, 20}));
  EXPECT_THAT(model.layers[1].bias.value(), HasValues({0, 0}));
  EXPECT_THAT(model.table, HasValues({1, 1}));
}

TEST(Update, ChangesNothingIfAnyEntryIsWrong) {
  Affine model;
  const auto with = [&](const std::string& path, const Tensor& value) {
    update(model, {{"weight", zeros({2})}, {path, value}});
  };

  EXPECT_ERROR(with("bais", zeros({2})), "update", "\"bais\"", "\"bias\"");
  EXPECT_ERROR(with("bias", zeros({3})), "update", "\"bias\"", "f32[3]", "f32[2]");
  EXPECT_ERROR(with("bias", zeros({2}, DType::f64)), "update", "\"bias\"", "f64[2]", "f32[2]");
  EXPECT_THAT(model.weight.value(), HasValues({2, 3}));
}

TEST(Update, MovesValuesToTheModelsDevice) {
  Affine model;

  update(model, {{"bias", to(zeros({2}), Device::reference())}});

  EXPECT_EQ(model.bias.value().device(), Device::cpu());
}

TEST(Load, RequiresAllButRandomStreamsAndCaches) {
  Network model;

  EXPECT_THAT(load(model, state(model, !of<RngState> && !of<Cache>)).missing, IsEmpty());
  EXPECT_ERROR(load(model, state(model, of<Param>)), "load", "lacks \"mean\", \"table\"", "allow_missing");
  EXPECT_ERROR(load(model, state(model, !of<Cache>), {.required = everything}), "lacks \"keys\"");
}

TEST(Load, ReportsWhatItWasAllowedToPassOver) {
  Affine model;
  const State file{{"weight", zeros({2})}, {"head", zeros({})}};

  EXPECT_ERROR(load(model, file, {.allow_missing = true}), "\"head\"", "allow_unused");
  EXPECT_THAT(model.weight.value(), HasValues({2, 3}));
  const LoadReport report = load(model, file, {.allow_missing = true, .allow_unused = true});

  EXPECT_THAT(report.missing, ElementsAre("bias"));
  EXPECT_THAT(report.unused, ElementsAre("head"));
  EXPECT_THAT(model.weight.value(), HasValues({0, 0}));
}

}  // namespace
}  // namespace weft::test
