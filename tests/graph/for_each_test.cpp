#include <weft/core/ops.h>
#include <weft/graph/module/for_each.h>
#include <weft/graph/module/split.h>
#include <weft/graph/transforms/jit.h>
#include <weft/nn/dropout.h>
#include <weft/nn/linear.h>
#include <weft/nn/sequential.h>

#include "support/matchers.h"

namespace weft::test {
namespace {

using ::testing::ElementsAre;
using Layer = nn::Sequential::Layer;

struct Add {
  int amount = 1;
  Tensor operator()(const Tensor& x) const { return x + amount; }
};

struct Doubled {
  Layer inner;
  Tensor operator()(const Tensor& x) const { return inner(x) * 2; }
};

class Private {
 public:
  Private() = default;
  WEFT_MODULE(Private, hidden)

 private:
  Add hidden;
};

template <class T, class Model>
std::vector<std::string> paths_of(const Model& model) {
  std::vector<std::string> paths;
  for_each_module<T>(model, [&](const T& /*module*/, const std::string& path) { paths.push_back(path); });
  return paths;
}

TEST(ForEachModule, LooksThroughEveryContainer) {
  struct Model {
    Add field;
    Private listed;
    std::vector<Add> vector = {Add{}, Add{}};
    std::array<Add, 1> array;
    std::optional<Add> present = Add{};
    std::optional<Add> absent;
    std::map<std::string, Add> map = {{"key", Add{}}};
    std::tuple<int, Add> tuple;
    std::variant<int, Add> variant = Add{};
    std::unique_ptr<Add> unique = std::make_unique<Add>();
    std::shared_ptr<Add> shared = std::make_shared<Add>();
    Layer any = Doubled{Add{}};
    nn::Sequential sequence{relu, Add{}};
  };
  EXPECT_THAT(paths_of<Add>(Model{}),
              ElementsAre("field", "listed.hidden", "vector.0", "vector.1", "array.0", "present", "map.key",
                          "tuple.1", "variant", "unique", "shared", "any.inner", "sequence.1"));
  EXPECT_THAT(paths_of<Model>(Model{}), ElementsAre(""));
}

TEST(ForEachModule, MeetsASharedModuleOnce) {
  const auto shared = std::make_shared<Add>();
  std::vector model{shared, shared};
  for_each_module<Add>(model, [](Add& add) { add.amount += 10; });
  EXPECT_EQ(shared->amount, 11);
  EXPECT_THAT(paths_of<Add>(model), ElementsAre("0"));
}

TEST(ForEachModule, LendsConstModulesOfAConstModel) {
  const std::vector<Add> model(2);
  int count = 0;
  for_each_module<Add>(model,
                       [&](auto& add) { count += std::is_const_v<std::remove_reference_t<decltype(add)>>; });
  EXPECT_EQ(count, 2);
}

TEST(ForEachModule, ChangesReachACompiledFunction) {
  nn::Sequential model{nn::Dropout(1, Rngs(0)), Add{}};
  const auto apply = jit([](const nn::Sequential& m, const Tensor& x) { return m(x); });
  EXPECT_THAT(apply(model, ones({1})), HasValues({1}));
  for_each_module<nn::Dropout>(model, [](nn::Dropout& dropout) { dropout.rate = 0; });
  EXPECT_THAT(apply(model, ones({1})), HasValues({2}));
}

TEST(ForEachModule, ReplacesModules) {
  const Rngs rngs(0);
  nn::Sequential model{nn::Linear(3, 4, rngs), relu, nn::Linear(4, 5, rngs)};
  for_each_module<nn::Linear>(model, [&](nn::Linear& linear) {
    linear = nn::Linear(linear.in_features(), linear.out_features(), rngs, {.bias = false});
  });
  EXPECT_EQ(count_params(model), 3 * 4 + 4 * 5);
}

TEST(ForEachModule, WrapsInnerModulesFirstAndNoneThatItAdded) {
  nn::Sequential model{Doubled{Add{}}};
  std::vector<std::string> paths;
  for_each_module<Layer>(model, [&](Layer& layer, std::string_view path) {
    paths.emplace_back(path);
    layer = Doubled{std::move(layer)};
  });
  EXPECT_THAT(paths, ElementsAre("0.inner", "0"));
  EXPECT_THAT(model(zeros({})), HasValues({8}));
}

}  // namespace
}  // namespace weft::test
