#include <weft/models/unet.h>

#include <optional>

#include "training.h"
#include "workloads.h"

namespace bench {
namespace {

using namespace weft;

struct Segmenter {
  models::UNet unet;

  Tensor operator()(const Tensor& images, const Tensor& masks) const {
    return nn::binary_cross_entropy_with_logits(unet(images), masks);
  }
};

/// On one batch, whose masks mark the positive pixels.
struct Training {
  Training(int64_t base_width, int64_t batch, int64_t side, const Rngs& rngs)
      : model{.unet = {{.classes = 1, .base_width = base_width}, rngs}},
        optimizer(model, optim::adam({.learning_rate = 1e-4})),
        images(random::normal(rngs(), {batch, side, side, 1})),
        masks(cast(images > 0, DType::f32)) {}

  Segmenter model;
  Optimizer optimizer;
  Tensor images;
  Tensor masks;
};

Training large_training(const Settings& settings) {
  return {64, settings.batch.value_or(2), settings.side.value_or(1000), Rngs(0)};
}

}  // namespace

support::Figures run_unet(const Settings& settings) {
  auto [model, optimizer, images, masks] =
      settings.large ? large_training(settings)
                     : Training(32, settings.batch.value_or(4), settings.side.value_or(128), Rngs(0));
  return support::Figures{{"side", images.shape(1)}} +
         time_training(settings.budget, model, std::move(optimizer), images, masks);
}

support::Figures run_unet_memory(const Settings& settings) {
  if (default_device() != Device::cpu() && !settings.compile_only)
    fail("unet_memory measures the host's memory, not that of ", default_device(), "; add --compile-only");
  const int64_t empty_mib = resident_mib();
  Training t = large_training(settings);
  const auto step = jit(TrainingStep{});

  const int64_t built_mib = resident_mib();
  std::optional<Compiled> plan;
  const double plan_seconds =
      timed([&] { plan = step.trace(t.model, t.optimizer, t.images, t.masks).lower().compile(); });
  support::Figures planned{{"side", t.images.shape(1)},
                           {"params", count_params(t.model)},
                           {"plan_s", plan_seconds},
                           {"plan_rss_growth_mb", resident_mib() - built_mib},
                           {"arena_mb", mebibytes(plan->arena_bytes())},
                           {"planned_peak_mb", mebibytes(plan->peak_bytes())}};
  if (settings.compile_only) return planned;

  const double step_seconds = timed([&] { step(t.model, t.optimizer, t.images, t.masks).item<double>(); });
  return planned + support::Figures{{"first_step_s", step_seconds},
                                    {"measured_peak_mb", peak_resident_mib() - empty_mib}};
}

}  // namespace bench
