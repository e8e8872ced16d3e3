#include <weft/core/ops.h>
#include <weft/graph/inspect/summary.h>
#include <weft/graph/module/abstract.h>
#include <weft/graph/module/update.h>
#include <weft/graph/transforms/grad.h>
#include <weft/graph/transforms/jit.h>
#include <weft/graph/transforms/vmap.h>
#include <weft/models/unet.h>
#include <weft/nn/losses.h>
#include <weft/optim/optimizer.h>
#include <weft/optim/optimizers.h>

#include "support/inputs.h"
#include "support/matchers.h"

namespace weft::test {
namespace {

using models::UNet;

Tensor train_step(UNet& model, Optimizer& optimizer, const Tensor& images) {
  const Tensor is_bright = cast(images > 0, DType::f32);
  auto [loss, grads] =
      value_and_grad(model, [&] { return nn::binary_cross_entropy_with_logits(model(images), is_bright); });
  optimizer.update(model, grads);
  return loss;
}

TEST(UNet, HasAsManyParametersAsThePyTorchOne) {
  EXPECT_EQ(summary(abstract([] { return UNet({.classes = 1}, Rngs(0)); }), of<Param>).elements, 7'765'665);
}

TEST(UNet, TakesAnySizeAtAnyDepth) {
  for (const int64_t depth : {0, 1, 3}) {
    const UNet model({.in_channels = 3, .classes = 5, .base_width = 2, .depth = depth}, Rngs(0));
    for (const Shape& size : {Shape{1, 1}, Shape{2, 17}, Shape{15, 8}}) {
      const Tensor logits = model(Inputs().normal({2, size[0], size[1], 3}));
      EXPECT_THAT(logits, HasType(DType::f32, {2, size[0], size[1], 5}));
      EXPECT_FALSE(any(isnan(logits)).item<bool>());
    }
  }
}

TEST(UNet, LearnsWithOneCompile) {
  UNet model({.classes = 1, .base_width = 4, .depth = 2}, Rngs(0));
  Optimizer optimizer(model, optim::adam({.learning_rate = 0.02}));
  const auto step = jit(train_step);
  Inputs source;
  double loss = 0;
  for (int i = 0; i < 80; ++i) loss = step(model, optimizer, source.normal({4, 11, 14, 1})).item<double>();
  EXPECT_LT(loss, 0.2);  // guessing gives log 2
  EXPECT_EQ(step.stats().compiles, 1);
}

TEST(UNet, GivesEachExamplesGradientUnderVmap) {
  UNet model({.base_width = 2, .depth = 1}, Rngs(0));
  set_mode(model, Mode::eval);
  const auto gradient = [&](const Tensor& image) {
    const auto loss = [&] { return mean(square(model(expand_dims(image, 0)))); };
    return value_and_grad(model, loss).grads.at("stem.conv1.weight") * 1000;
  };
  const Tensor images = Inputs().normal({2, 5, 6, 1});
  EXPECT_THAT(vmap(gradient)(images), IsClose(stack({gradient(images[{0}]), gradient(images[{1}])})));
}

TEST(UNet, IsPlannedAndRefusedWithoutAllocatingItsActivations) {
  UNet model = abstract([] { return UNet({.classes = 1, .base_width = 64}, Rngs(0)); });
  Optimizer optimizer = abstract([&] { return Optimizer(model, optim::adam({.learning_rate = 1e-3})); });
  const auto step = jit(train_step);
  const auto images = [](int64_t batch) { return abstract([&] { return zeros({batch, 1000, 1000, 1}); }); };

  // The backward pass needs what the convolutions were given and gave. That is 10 times this at full size,
  // and half as much at each level below: under 20 in all, with a few more for cotangents.
  constexpr int64_t kActivationBytes = int64_t{2} * 1000 * 1000 * 64 * 4;
  const int64_t planned = step.trace(model, optimizer, images(2)).lower().compile().peak_bytes();
  EXPECT_GT(planned, 12 * kActivationBytes);
  EXPECT_LT(planned, 26 * kActivationBytes);

  // One activation of this batch would fill more than the address space.
  EXPECT_ERROR(step(model, optimizer, images(1 << 20)), "cpu has",
               "x f32[1048576, 1000, 1000, 64] from conv");
}

TEST(UNet, SaysWhatWouldWork) {
  EXPECT_ERROR(UNet({.classes = 0}, Rngs(0)), "UNet", "classes is 0");
  EXPECT_ERROR(UNet({.depth = -1}, Rngs(0)), "depth is -1");
  EXPECT_ERROR(UNet({.depth = 64}, Rngs(0)), "lower base_width or depth");
  EXPECT_ERROR(UNet({.base_width = 1}, Rngs(0))(ones({2, 1, 8, 8})), "[batch, height, width, 1]");
}

}  // namespace
}  // namespace weft::test
