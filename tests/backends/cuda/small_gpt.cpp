#include "backends/cuda/small_gpt.h"

#include <weft/graph/module/split.h>
#include <weft/graph/module/update.h>
#include <weft/graph/transforms/grad.h>
#include <weft/graph/transforms/jit.h>
#include <weft/nn/losses.h>
#include <weft/optim/optimizer.h>

#include "support/byte_gpt.h"
#include "support/named_optimizer.h"

namespace weft::test {
namespace {

constexpr int64_t kVocabulary = 11;

struct Training {
  support::Gpt model;
  Optimizer optimizer;
};

Tensor train_on(const Training& training, X ids) {
  const auto [loss, grads] = value_and_grad(training.model, [&] {
    return nn::cross_entropy(training.model(slice(ids, 1, {0, -1})), slice(ids, 1, {1}));
  });
  training.optimizer.update(training.model, grads);
  return loss;
}

}  // namespace

SmallGpt::SmallGpt(Device device, std::string_view optimizer) : device_(device) {
  const DeviceScope scope(device);
  support::Gpt model = support::make_gpt(
      {.layers = 2, .heads = 2, .width = 16, .context = 32, .dropout = 0.1}, kVocabulary, Rngs(0));
  Optimizer updater(model,
                    support::named_optimizer(optimizer, support::default_learning_rate(optimizer), 20));
  const auto training = std::make_shared<Training>(Training{std::move(model), std::move(updater)});
  step_ = [training, step = jit(train_on)](X ids) { return step(*training, ids); };
  state_ = [training] { return weft::state(*training); };
  update_ = [training](const State& values) { weft::update(*training, values); };
}

Tensor SmallGpt::train(uint64_t seed, int64_t length) const {
  const DeviceScope scope(device_);
  return step_(Inputs(seed).integers({4, length + 1}, 0, kVocabulary));
}

}  // namespace weft::test
