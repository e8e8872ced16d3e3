// Fits a sine. It fails unless the loss falls, and uses LAPACK, which Weft loads on demand.
#include <weft/weft.h>

#include <cmath>
#include <iostream>

using namespace weft;

struct Mlp {
  nn::Linear up, down;
  Tensor operator()(const Tensor& x) const { return down(gelu(up(x))); }
};

int main() {
  const Rngs rngs(0);
  Mlp model{.up = {1, 64, rngs}, .down = {64, 1, rngs}};
  Optimizer optimizer(model, optim::adamw({.learning_rate = 1e-2}));
  auto step = jit([](Mlp& mlp, Optimizer& adamw, const Tensor& x) {
    auto [loss, grads] = value_and_grad(mlp, [&] { return mean(square(mlp(x) - sin(x))); });
    adamw.update(mlp, grads);
    return loss;
  });

  const Tensor x = reshape(linspace(-3, 3, 64), {64, 1});
  const auto first = step(model, optimizer, x).item<float>();
  float last = first;
  for (int i = 0; i < 500; ++i) last = step(model, optimizer, x).item<float>();
  std::cout << "Weft " << version() << " took the loss from " << first << " to " << last << '\n';

  const auto root = linalg::cholesky(tensor<float>({9}, {1, 1})).item<float>();
  return last < first / 100 && std::abs(root - 3) < 1e-6 ? 0 : 1;
}
