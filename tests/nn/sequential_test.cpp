#include <weft/core/ops.h>
#include <weft/graph/module/split.h>
#include <weft/graph/module/update.h>
#include <weft/graph/transforms/control_flow.h>
#include <weft/graph/transforms/grad.h>
#include <weft/graph/transforms/jit.h>
#include <weft/graph/transforms/vmap.h>
#include <weft/nn/dropout.h>
#include <weft/nn/linear.h>
#include <weft/nn/sequential.h>

#include "support/matchers.h"

namespace weft::test {
namespace {

using ::testing::ElementsAre;

Tensor twice(const Tensor& x) { return x * 2; }
Tensor plus_one(const Tensor& x) { return x + 1; }

template <class Model>
std::vector<std::string> param_paths(const Model& model) {
  std::vector<std::string> paths;
  for (const auto& [path, value] : state(model, of<Param>)) paths.push_back(path);
  return paths;
}

nn::Sequential small_mlp() {
  const Rngs rngs(0);
  nn::Sequential mlp{nn::Linear(2, 2, rngs), relu, nn::Linear(2, 1, rngs, {.bias = false})};
  load(mlp, {{"0.weight", tensor<float>({1, 2, -3, -4}, {2, 2})},
             {"0.bias", tensor<float>({1, 1})},
             {"2.weight", tensor<float>({10, 100}, {1, 2})}});
  return mlp;
}

TEST(Sequential, AppliesItsLayersInOrderEagerAndCompiled) {
  const nn::Sequential mlp = small_mlp();
  const auto gradient = [](const nn::Sequential& m, const Tensor& x) {
    auto [loss, grads] = value_and_grad(m, [&] { return sum(m(x)); });
    return std::pair(loss, grads.at("0.weight"));
  };
  const Tensor x = tensor<float>({1, 2});
  for (const auto& [y, grad] : {gradient(mlp, x), jit(gradient)(mlp, x)}) {
    EXPECT_THAT(y, HasValues({60}));  // 10 * relu(6) + 100 * relu(-10)
    EXPECT_THAT(grad, HasValues({10, 20, 0, 0}));
  }
}

TEST(Sequential, PositionsArePaths) {
  const Rngs rngs(0);
  struct Model {
    nn::Sequential body;
  };
  const Model model{{tanh, small_mlp(), nn::Linear(1, 1, rngs)}};
  EXPECT_THAT(param_paths(model), ElementsAre("body.1.0.weight", "body.1.0.bias", "body.1.2.weight",
                                              "body.2.weight", "body.2.bias"));
  EXPECT_EQ(param_paths(clone(model)), param_paths(model));
}

TEST(Sequential, LayersDrawTheirKeysFromLeftToRight) {
  const Rngs rngs(3);
  const nn::Sequential pair{nn::Linear(2, 2, rngs), nn::Linear(2, 2, rngs)};
  EXPECT_THAT(pair[0].get<nn::Linear>().weight.value(), IsExactly(nn::Linear(2, 2, Rngs(3)).weight.value()));
}

TEST(Sequential, ModeReachesItsLayers) {
  const nn::Sequential model{nn::Dropout(1, Rngs(0)), plus_one};
  EXPECT_THAT(model(ones({1})), HasValues({1}));
  set_mode(model, Mode::eval);
  EXPECT_THAT(model(ones({1})), HasValues({2}));
}

TEST(Sequential, EditsReachCompiledFunctions) {
  nn::Sequential model;
  const auto captured = jit([&](const Tensor& x) { return model(x); });
  const auto passed = jit([](const nn::Sequential& m, const Tensor& x) { return m(x); });
  const auto results = [&] {
    return concatenate({model(ones({1})), captured(ones({1})), passed(model, ones({1}))}, 0);
  };

  EXPECT_THAT(results(), HasValues({1, 1, 1}));
  model.push_back(twice);
  EXPECT_THAT(results(), HasValues({2, 2, 2}));
  model.insert(0, plus_one);
  EXPECT_THAT(results(), HasValues({4, 4, 4}));
  model[-1] = plus_one;
  EXPECT_THAT(results(), HasValues({3, 3, 3}));
  EXPECT_THAT(model.remove(0)(zeros({1})), HasValues({1}));
  EXPECT_THAT(results(), HasValues({2, 2, 2}));
  model.push_back(twice);
  EXPECT_THAT(results(), HasValues({4, 4, 4}));
  for (nn::Sequential::Layer& layer : model) layer = [](const Tensor& x) { return x * 3; };
  EXPECT_THAT(results(), HasValues({9, 9, 9}));
  EXPECT_EQ(model.size(), 2);
}

TEST(Sequential, WorksInsideOtherTransforms) {
  std::vector<nn::Sequential> blocks(3);
  for (nn::Sequential& block : blocks) block = {twice, plus_one};
  const auto apply = [](const Tensor& x, const nn::Sequential& block) { return block(x); };
  const auto scanned = [&](const std::vector<nn::Sequential>& all) { return scan(apply, zeros({}), all); };

  EXPECT_THAT(scanned(blocks), HasValues({7}));
  EXPECT_THAT(jit(scanned)(blocks), HasValues({7}));
  EXPECT_THAT(jit([&] { return scanned(blocks); })(), HasValues({7}));
  EXPECT_THAT(jit([&] { return vmap(blocks[0])(tensor<float>({1, 2})); })(), HasValues({3, 5}));
}

TEST(Sequential, CanBeReplacedByOneOfItsLayers) {
  nn::Sequential model{nn::Sequential{twice, twice}, plus_one};
  model = std::move(model[0].get<nn::Sequential>());
  EXPECT_THAT(model(ones({1})), HasValues({4}));
}

TEST(Sequential, APositionOutOfRangeIsAnError) {
  nn::Sequential model{twice, twice};
  EXPECT_ERROR(model[2], "Sequential", "no layer 2", "from -2 to 1");
  EXPECT_ERROR(model.remove(-3), "no layer -3");
  EXPECT_ERROR(model.insert(3, twice), "no layer 3");
  EXPECT_ERROR(nn::Sequential()[0], "empty");
  EXPECT_EQ(model.size(), 2);
}

}  // namespace
}  // namespace weft::test
