#include <weft/weft.h>

#include "support/matchers.h"

namespace weft::test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Not;

struct Network {
  nn::MultiHeadAttention attention;
  nn::Sequential mlp;
  nn::Linear head;

  Tensor operator()(const Tensor& x) const { return head(mlp(attention(x))); }
};

Network make_network() {
  const Rngs rngs(0);
  return {.attention = {8, 2, rngs},
          .mlp = {nn::Linear(8, 12, rngs), relu, nn::Dropout(0, rngs), nn::Linear(12, 8, rngs)},
          .head = {8, 3, rngs}};
}

Tensor make_input() { return random::normal(Rngs(1)(), {2, 5, 8}); }

Filter query_and_value() { return path("**.query") || path("**.value"); }

std::vector<std::string> paths_in(const State& leaves) {
  std::vector<std::string> paths;
  for (const auto& [name, value] : leaves) paths.push_back(name);
  std::ranges::sort(paths);
  return paths;
}

/// Stands in for training.
template <class Model>
void randomize_adapters(Model& model) {
  const Rngs rngs(2);
  for (const auto& [name, value] : state(model, of<nn::LoraParam>)) {
    update(model, {{name, 0.2 * random::normal(rngs(), value.shape())}});
  }
}

/// The weight [[1, 2], [3, 4]] and bias [5, 6], with 3 * [[1], [2]] [[1, -2]] beside them.
nn::Lora small_lora() {
  nn::Lora lora(nn::Linear(2, 2, Rngs(0)), Rngs(0), {.rank = 1, .alpha = 3});
  load(lora, {{"base.weight", tensor<float>({1, 2, 3, 4}, {2, 2})},
              {"base.bias", tensor<float>({5, 6})},
              {"down", tensor<float>({1, -2}, {1, 2})},
              {"up", tensor<float>({1, 2}, {2, 1})}});
  return lora;
}

TEST(Lora, AddsTheScaledLowRankProduct) {
  const nn::Lora lora = small_lora();

  const auto [loss, grads] = value_and_grad(lora, of<nn::LoraParam>, [&] { return sum(lora(ones({2}))); });

  EXPECT_THAT(lora(ones({2})), IsTensor(DType::f32, {2}, {8 - 3, 13 - 6}));
  EXPECT_THAT(paths_in(grads), ElementsAre("down", "up"));
  EXPECT_THAT(grads.at("down"), HasValues({9, 9}));
  EXPECT_THAT(grads.at("up"), HasValues({-3, -3}));
  EXPECT_THAT(lora.merged().weight.value(), HasValues({4, -4, 9, -8}));
}

TEST(Lora, DividesAlphaByTheRank) {
  EXPECT_EQ(nn::Lora(nn::Linear(2, 2, Rngs(0)), Rngs(0), {.rank = 4, .alpha = 2}).scale, 0.5);
}

TEST(Lora, KeepsF32MatricesBesideA16BitWeightAndFollowsItsDevice) {
  nn::Linear base = to(nn::Linear(4, 3, Rngs(0), {.dtype = DType::bf16}), Device::reference());
  const nn::Lora lora(std::move(base), Rngs(0), {.rank = 2});

  EXPECT_THAT(lora.down.value(), HasType(DType::f32, {2, 4}));
  EXPECT_THAT(lora(to(ones({4}, DType::bf16), Device::reference())), HasType(DType::bf16, {3}));
  EXPECT_THAT(lora.merged().weight.value(), IsExactly(lora.base.weight.value()));
}

TEST(AddLora, WrapsTheChosenLayersAndChangesNoOutput) {
  Network model = make_network();
  const Tensor before = model(make_input());

  EXPECT_THAT(nn::add_lora(model, path("**.query") || path("mlp.*"), Rngs(1), {.rank = 2}),
              ElementsAre("attention.query", "mlp.0", "mlp.3"));

  EXPECT_THAT(model(make_input()), IsExactly(before));
  EXPECT_EQ(count_params(model, of<nn::LoraParam>), 2 * ((8 + 8) + (8 + 12) + (12 + 8)));
  EXPECT_TRUE(state(model).contains("attention.query.base.weight"));
}

TEST(AddLora, TrainsOnlyTheAdapters) {
  Network model = make_network();
  nn::add_lora(model, query_and_value(), Rngs(1));
  const State frozen = state(model, of<Param> && !of<nn::LoraParam>);
  Optimizer optimizer(model, optim::adamw({.learning_rate = 1e-2}), of<nn::LoraParam>);
  auto step = jit([&](const Tensor& x) {
    auto [loss, grads] = value_and_grad(model, of<nn::LoraParam>, [&] { return mean(square(model(x))); });
    optimizer.update(model, grads);
    return loss;
  });

  const auto first = step(make_input()).item<float>();
  for (int i = 0; i < 40; ++i) step(make_input());

  EXPECT_LT(step(make_input()).item<float>(), first / 2);
  for (const auto& [name, value] : frozen) EXPECT_THAT(state(model).at(name), IsExactly(value)) << name;
}

TEST(AddLora, SpendsNoProductOnAFrozenWeight) {
  const nn::Lora lora(nn::Linear(7, 11, Rngs(0)), Rngs(0), {.rank = 2});
  const auto products = [&](const Filter& trained) {
    auto gradients =
        jit([&](const Tensor& x) { return grad(lora, trained, [&] { return sum(square(lora(x))); }); });
    const std::string graph = to_string(gradients.trace(ones({3, 7})));
    int count = 0;
    for (size_t at = graph.find("matmul"); at != std::string::npos; at = graph.find("matmul", at + 1))
      ++count;
    return count;
  };

  // Three going forward; then one for `up`, one to pass through it, and one for `down`.
  EXPECT_EQ(products(of<nn::LoraParam>), 6);
  EXPECT_EQ(products(everything), 7);
}

TEST(AddLora, GivesAdaptersThatLoadIntoAnotherCopyOfTheModel) {
  Network trained = make_network();
  Network fresh = make_network();
  nn::add_lora(trained, query_and_value(), Rngs(1));
  nn::add_lora(fresh, query_and_value(), Rngs(5));
  randomize_adapters(trained);

  load(fresh, state(trained, of<nn::LoraParam>), {.required = of<nn::LoraParam>});

  EXPECT_THAT(fresh(make_input()), IsExactly(trained(make_input())));
}

TEST(AddLora, DropsInputsOfTheAdapterOnlyWhileTheModelTrains) {
  Network model = make_network();
  const Tensor plain = model(make_input());
  set_mode(model, Mode::eval);
  nn::add_lora(model, query_and_value(), Rngs(1), {.dropout = 1});
  randomize_adapters(model);

  EXPECT_THAT(model(make_input()), Not(IsClose(plain)));
  set_mode(model, Mode::train);
  EXPECT_THAT(model(make_input()), IsExactly(plain));
}

TEST(AddLora, LeavesAttentionItsCache) {
  nn::MultiHeadAttention attention(8, 2, Rngs(0), {.key_heads = 1, .causal = true});
  nn::add_lora(attention, everything, Rngs(1));
  randomize_adapters(attention);
  const nn::KeyValueCache cache = attention.make_cache(2, 6);

  EXPECT_THAT(attention(make_input(), {.cache = &cache}), IsClose(attention(make_input())));
}

TEST(AddLora, SaysWhatIsWrongAndChangesNothing) {
  Network model = make_network();
  const Rngs rngs(1);
  nn::add_lora(model, path("mlp.0"), rngs);
  const std::vector<std::string> before = paths_in(state(model));

  EXPECT_ERROR(nn::add_lora(model, path("query"), rngs), "add_lora", "path(\"query\")", "attention.query");
  EXPECT_ERROR(nn::add_lora(model, query_and_value() || path("head"), rngs), "\"head\"", "nn::Any");
  EXPECT_ERROR(nn::add_lora(model, path("mlp.*"), rngs), "\"mlp.0\"", "already", "merge_lora");
  EXPECT_ERROR(nn::add_lora(model, query_and_value(), rngs, {.rank = 0}), "Lora", "rank is 0");
  EXPECT_ERROR(nn::add_lora(model, query_and_value(), rngs, {.alpha = 0}), "Lora", "alpha is 0");
  EXPECT_ERROR(nn::add_lora(model, query_and_value(), rngs, {.dropout = 2}), "Lora", "dropout is 2");
  EXPECT_EQ(paths_in(state(model)), before);
}

TEST(MergeLora, KeepsTheOutputsAndRestoresThePaths) {
  Network model = make_network();
  auto captured = jit([&](const Tensor& x) { return model(x); });
  const Tensor plain = captured(make_input());
  const std::vector<std::string> paths = paths_in(state(model));
  nn::add_lora(model, query_and_value(), Rngs(1));
  randomize_adapters(model);
  const Tensor adapted = captured(make_input());

  EXPECT_THAT(nn::merge_lora(model), ElementsAre("attention.query", "attention.value"));

  EXPECT_THAT(adapted, Not(IsClose(plain)));
  EXPECT_THAT(captured(make_input()), IsClose(adapted));
  EXPECT_EQ(paths_in(state(model)), paths);
  EXPECT_THAT(nn::merge_lora(model), IsEmpty());
}

TEST(MergeLora, LeavesAloneWhatTheWeightWasTiedTo) {
  const Rngs rngs(0);
  const nn::Embedding tokens(6, 4, rngs);
  const Tensor table = tokens.weight.value();
  nn::Sequential head{nn::Linear(4, 6, rngs)};
  head[0].get<nn::Linear>().weight = tokens.weight.share();
  nn::add_lora(head, everything, rngs);
  randomize_adapters(head);
  const Tensor adapted = head(table);

  nn::merge_lora(head);

  EXPECT_THAT(tokens.weight.value(), IsExactly(table));
  EXPECT_THAT(head(table), IsClose(adapted));
}

TEST(MergeLora, RefusesAFieldWhoseTypeIsLora) {
  std::vector<nn::Lora> layers;
  layers.push_back(small_lora());

  EXPECT_ERROR(nn::merge_lora(layers), "merge_lora", "\"0\"", "merged()");
}

}  // namespace
}  // namespace weft::test
