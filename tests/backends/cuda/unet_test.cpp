#include <weft/graph/module/split.h>
#include <weft/graph/transforms/grad.h>
#include <weft/graph/transforms/jit.h>
#include <weft/models/unet.h>
#include <weft/nn/losses.h>
#include <weft/optim/optimizer.h>
#include <weft/optim/optimizers.h>

#include "backends/cuda/on_gpu.h"

namespace weft::test {
namespace {

struct Training {
  std::vector<double> losses;
  State weights;
};

/// A step at each of ten image sizes.
Training train_unet_on(Device device) {
  const DeviceScope scope(device);
  const models::UNet model({.classes = 1, .base_width = 4, .depth = by_target(2, 1)}, Rngs(0));
  const Optimizer optimizer(model, optim::sgd({.learning_rate = 0.2}));
  const auto step = jit(
      [&](X images) {
        const auto [loss, grads] = value_and_grad(model, [&] {
          return nn::binary_cross_entropy_with_logits(model(images), cast(images > 0, f32));
        });
        optimizer.update(model, grads);
        return loss;
      },
      {.on_retrace = OnRetrace::allow});
  Inputs source;
  Training training;
  for (int64_t side = 8; side < 18; ++side)
    training.losses.push_back(step(source.normal({2, side, 25 - side, 1})).item<double>());
  training.weights = state(model);
  return training;
}

TEST(UNet, LearnsAsOnTheReferenceAtTenSizes) {
  const ScopedCudaOptions options({.workspace_bytes = 1 << 20});
  const Training expected = train_unet_on(Device::reference());
  const Training actual = train_unet_on(kGpu);
  EXPECT_THAT(actual.losses, ::testing::Pointwise(::testing::DoubleNear(2e-5), expected.losses));
  for (const auto& [path, value] : expected.weights)
    EXPECT_THAT(actual.weights.at(path), IsCloseAtItsScale(value)) << path;
  EXPECT_LT(expected.losses.back(), expected.losses.front() - 0.05)
      << "with so little learnt, a wrong update would pass";
}

}  // namespace
}  // namespace weft::test
