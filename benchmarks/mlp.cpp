#include "training.h"
#include "workloads.h"

namespace bench {
namespace {

using namespace weft;

struct Mlp {
  nn::Linear hidden;
  nn::Linear output;

  Tensor operator()(const Tensor& x, const Tensor& y) const {
    return nn::mse_loss(output(relu(hidden(x))), y);
  }
};

}  // namespace

support::Figures run_mlp(const Settings& settings) {
  const Rngs rngs(0);
  Mlp model{.hidden = {1, 32, rngs}, .output = {32, 1, rngs}};
  const Tensor x = random::uniform(rngs(), {32, 1});
  return time_training(settings.budget, model, Optimizer(model, optim::sgd({.learning_rate = 1e-3})), x,
                       x * x);
}

}  // namespace bench
