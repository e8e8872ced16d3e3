// A small but whole training program, whose build time and size `./run check` holds to their budgets.
#include <weft/weft.h>

#include <cstdio>

using namespace weft;

struct Mlp {
  nn::Linear up, down;
  nn::Dropout dropout;

  Tensor operator()(const Tensor& x) const { return down(dropout(gelu(up(x)))); }
};

int main() {
  constexpr int64_t kFeatures = 16;
  constexpr int64_t kHidden = 64;
  constexpr int64_t kClasses = 4;

  const Rngs rngs(0);
  Mlp model{.up = {kFeatures, kHidden, rngs}, .down = {kHidden, kClasses, rngs}, .dropout = {0.1, rngs}};
  Optimizer optimizer(model, optim::adamw({.learning_rate = 1e-2}));

  // A point's class is the direction that it lies furthest along.
  const Tensor directions = random::normal(rngs(), {kFeatures, kClasses});
  const auto classes_of = [&](const Tensor& x) { return argmax(matmul(x, directions), -1); };

  auto step = jit([](Mlp& mlp, Optimizer& adamw, const Tensor& x, const Tensor& y) {
    auto [loss, grads] = value_and_grad(mlp, [&] { return nn::cross_entropy(mlp(x), y); });
    adamw.update(mlp, grads);
    return loss;
  });

  io::Progress progress("training", 300);
  for (int i = 0; i < 300; ++i) {
    const Tensor x = random::normal(rngs(), {64, kFeatures});
    const Tensor loss = step(model, optimizer, x, classes_of(x));
    progress.set_status("loss " + std::to_string(loss.item<float>()));
    progress.advance();
  }
  progress.finish();

  set_mode(model, Mode::eval);
  const Tensor unseen = random::normal(rngs(), {1000, kFeatures});
  const Tensor correct = argmax(model(unseen), -1) == classes_of(unseen);
  const auto accuracy = mean(cast(correct, DType::f32)).item<float>();
  std::printf("accuracy %.3f with %ld parameters\n", accuracy, count_params(model));

  return accuracy > 0.9 ? 0 : 1;
}
