// The programs that introduce Weft, character for character. Their names are fixed: users build on them.
// clang-format off
#include <weft/weft.h>
using namespace weft;

struct Mlp {                         // an aggregate: Boost.PFR finds its fields and their names
  nn::Linear up, down;
  nn::Dropout dropout;
  Tensor operator()(const Tensor& x) const { return down(dropout(gelu(up(x)))); }
};

class Scale {                        // a class with constructors or private fields lists them once
 public:
  explicit Scale(int64_t width) : gain(ones({width})) {}
  Tensor operator()(const Tensor& x) const { return x * gain.value(); }
  WEFT_MODULE(Scale, gain)
 private:
  Param gain;
};

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"  // the rule names `step` to explain it
struct SignMomentum {
  double beta = 0.9;
  struct Slots { Tensor momentum; };                       // any tree of tensors
  Slots init(const Tensor& param) const { return {zeros_like(param)}; }
  // step.param is the parameter; step.count is an i32 Tensor counting completed updates.
  Tensor update(const Tensor& grad, Slots& slots, const optim::Step& step) const {
    slots.momentum = beta * slots.momentum + (1 - beta) * grad;
    return sign(slots.momentum);
  }
};
#pragma GCC diagnostic pop
// clang-format on

#include <cmath>
#include <filesystem>

#include "io/files.h"
#include "support/matchers.h"

namespace {

using namespace weft::test;

class Design : public InTemporaryFolder {
 protected:
  Design() { std::filesystem::current_path(folder); }
  ~Design() override { std::filesystem::current_path(previous_folder_); }

 private:
  std::filesystem::path previous_folder_ = std::filesystem::current_path();
};

TEST_F(Design, TrainsSplitsAndSavesAnMlp) {
  // clang-format off
Rngs rngs(0);
Mlp model{.up = {784, 256, rngs}, .down = {256, 10, rngs}, .dropout = {0.1, rngs}};
Optimizer optimizer(model, optim::adamw({.learning_rate = 3e-4}));

auto step = jit([](Mlp& model, Optimizer& optimizer, const Tensor& x, const Tensor& y) {
  auto [loss, grads] = value_and_grad(model, [&] { return nn::cross_entropy(model(x), y); });
  optimizer.update(model, grads);
  return loss;
});
Tensor x = random::normal(rngs(), {32, 784});
Tensor y = zeros({32}, DType::i32);
float loss = step(model, optimizer, x, y).item<float>();
int64_t compiles = step.stats().compiles;

auto [structure, params, rest] = split(model, of<Param>, everything);
Tensor w = params.at("up.weight");
Mlp again = merge(structure, params, rest);
update(model, params);
Mlp copy = clone(model);
set_mode(model, Mode::eval);

Tensor t = tensor<float>({1, 2, 3, 4}, {2, 2});            // values, then shape
std::vector<float> host = sum(t * t, {0}).to_vector<float>();
Tensor dt = grad([](const Tensor& v) { return sum(tanh(v)); })(t);
io::save_safetensors("mlp.safetensors", state(model, of<Param>));
update(model, io::load_safetensors("mlp.safetensors"));
  // clang-format on

  EXPECT_NEAR(loss, std::log(10.0), 0.2);  // an untrained model is about as good as a guess
  EXPECT_EQ(compiles, 1);
  EXPECT_EQ(params.size(), 4);
  EXPECT_THAT(w, HasType(DType::f32, {256, 784}));
  EXPECT_THAT(again.up.weight.value(), IsExactly(w));
  EXPECT_THAT(model.up.weight.value(), IsExactly(w));
  EXPECT_EQ(host, (std::vector<float>{10, 20}));
  const auto slope = [](double v) { return 1 - std::pow(std::tanh(v), 2); };
  EXPECT_THAT(dt, IsTensor(DType::f32, {2, 2}, {slope(1), slope(2), slope(3), slope(4)}));
  EXPECT_THAT(model(x), IsExactly(model.down(gelu(model.up(x)))));
  EXPECT_THAT(copy(x), IsExactly(again(x)));  // both still train, from the same place in the same stream

  float later_loss = loss;
  for (int i = 0; i < 5; ++i) later_loss = step(copy, optimizer, x, y).item<float>();
  EXPECT_LT(later_loss, loss);
  EXPECT_EQ(step.stats().traces, 1);
  EXPECT_THAT(model.up.weight.value(), IsExactly(io::load_safetensors("mlp.safetensors").at("up.weight")));
}

TEST_F(Design, TrainsAClassWithACustomRule) {
  const Scale model(2);
  // clang-format off
Optimizer optimizer(model, optim::chain(optim::clip_by_global_norm(1.0), optim::per_tensor(SignMomentum{}),
                                        optim::scale_by_learning_rate(1e-3)));
  // clang-format on

  optimizer.update(model, grad(model, [&] { return sum(model(tensor<float>({3, -4}))); }));

  EXPECT_THAT(state(model).at("gain"), HasValues({0.999, 1.001}));
  EXPECT_THAT(state(optimizer).at("slots.sign_momentum.gain.momentum"),
              HasValues({0.1 * 3 / 5, 0.1 * -4 / 5}));
}

}  // namespace
