// A UNet that learns the class of every pixel.
//
//     ./run unet                             trains on generated shapes
//     ./run unet --data train --eval test    trains on yours: each folder holds images/ and masks/
//     ./run unet --resume                    goes on after Ctrl-C or a crash
//     ./run -n 2 unet                        divides each batch between two processes
//
// docs/data.md says how masks are read.

#include <weft/core/ops.h>
#include <weft/distributed/batches.h>
#include <weft/distributed/collectives.h>
#include <weft/graph/module/split.h>
#include <weft/graph/module/update.h>
#include <weft/graph/transforms/grad.h>
#include <weft/graph/transforms/jit.h>
#include <weft/io/augment.h>
#include <weft/io/image.h>
#include <weft/io/loader.h>
#include <weft/models/unet.h>
#include <weft/nn/losses.h>
#include <weft/nn/metrics.h>
#include <weft/optim/optimizer.h>
#include <weft/optim/optimizers.h>

#include <algorithm>
#include <format>
#include <iostream>
#include <string>
#include <vector>

#include "support/example.h"
#include "support/images/colors.h"
#include "support/images/mask_classes.h"
#include "support/images/segmentation_data.h"
#include "support/images/tiles.h"
#include "support/training.h"
#include "support/unicode.h"

using namespace weft;
using models::UNet;
using support::Annotated;
using support::SegmentationData;

namespace {

struct Config {
  support::SegmentationSource source;
  int64_t base = 32;
  int64_t depth = 4;
  int64_t batch = 4;
  int64_t crop = 128;
  double learning_rate = 1e-3;
  int64_t workers = 2;
};

// Training --------------------------------------------------------------------------------------------

/// Random crops, mirrored half of the time. An epoch has `batch` from each image, so every batch is full.
io::Loader<Annotated> load_crops(const SegmentationData& data, const Config& config,
                                 const support::Example& example) {
  const int64_t height = std::min(config.crop, data.height);
  const int64_t width = std::min(config.crop, data.width);
  const auto crop = [&images = data.training, height, width](int64_t index, const Tensor& key) {
    const auto [image, mask] = images.read(index % images.size());
    const int64_t rows = std::max<int64_t>(height - mask.shape(0), 0);
    const int64_t columns = std::max<int64_t>(width - mask.shape(1), 0);
    const Annotated large_enough{pad(image, {{0, rows}, {0, columns}, {0, 0}}),
                                 pad(mask, {{0, rows}, {0, columns}}, support::kIgnored)};
    return io::random_flip(key, io::random_crop(key, large_enough, height, width));
  };
  return io::Loader(io::FunctionDataset(data.training.size() * config.batch, crop),
                    {.batch_size = config.batch,
                     .shuffle = true,
                     .seed = example.seed(),
                     .workers = config.workers,
                     .group = example.group()});
}

struct History {
  support::LossCurve losses{"training"};
  double last_loss = 0;
  std::string metrics_file;
  double compile_seconds = 0;
};

History train(UNet& model, const SegmentationData& data, const Config& config,
              const support::Example& example) {
  io::Loader<Annotated> loader = load_crops(data, config, example);
  const distributed::Group& group = example.group();
  distributed::broadcast(model, group);
  Optimizer optimizer(model, example.data_parallel(optim::adam({.learning_rate = config.learning_rate})));
  const auto train_step = jit([&](UNet& unet, Optimizer& updater, const Annotated& batch) {
    // BatchNorm ties the ranks' losses together, so it is those that are weighted, and not their gradients.
    auto [loss, grads] = value_and_grad(unet, [&] {
      const Tensor own_loss = nn::cross_entropy(unet(batch.image), batch.mask);
      return distributed::weighted_mean(own_loss, sum(batch.mask != support::kIgnored), group);
    });
    updater.update(unet, grads);
    return loss;
  });

  support::Training training(example, {{"model", model}, {"optimizer", optimizer}, {"loader", loader}});
  while (training.next_step()) {
    const auto loss = train_step(model, optimizer, loader.next()).item<double>();
    training.record_loss(loss);
    training.progress().set_status(std::format("loss {:.3f}", loss));
  }
  return {{"training", training.history("loss")},
          training.latest("loss"),
          training.metrics_file(),
          train_step.stats().compile_seconds};
}

// Evaluation ------------------------------------------------------------------------------------------

/// Segments each whole image, and writes it beside its mask and the prediction to the file of its index.
nn::ConfusionMatrix evaluate(const UNet& model, const SegmentationData& data,
                             const std::vector<std::string>& picture_files) {
  // A UNet sees less than eight of its coarsest pixels to each side. Tiles must start on such a pixel.
  const int64_t margin = std::max(int64_t{8} << model.downs.size(), int64_t{128});
  const int64_t tile_side = 6 * margin;
  const ScopedMode with_running_statistics(model, Mode::eval);
  const auto predict = jit([&](const Tensor& image) { return argmax(model(expand_dims(image, 0))[0], -1); },
                           {.on_retrace = OnRetrace::allow});

  const Device device = default_device();
  const DeviceScope host(Device::cpu());
  nn::ConfusionMatrix confusion(std::ssize(data.classes));
  io::Progress progress("evaluating", data.evaluation.size());
  for (int64_t index = 0; index < data.evaluation.size(); ++index, progress.advance()) {
    const auto [image, mask] = data.evaluation.read(index);
    const Tensor prediction = support::predict_in_tiles(image, tile_side, margin, [&](const Tensor& tile) {
      const DeviceScope scope(device);
      return to(predict(to(tile, device)), Device::cpu());
    });
    confusion.update(prediction, mask);
    io::save_png(picture_files[index], support::side_by_side(image, mask, prediction));
  }
  return confusion;
}

// The program -----------------------------------------------------------------------------------------

support::Figures run(const support::Example& example, const Config& config) {
  const SegmentationData data = support::read_segmentation_data(config.source);
  // A run of a few hundred steps needs running statistics that forget sooner than the default's.
  UNet model({.in_channels = data.channels,
              .classes = std::ssize(data.classes),
              .base_width = config.base,
              .depth = config.depth,
              .norm = {.eps = models::UNetConfig{}.norm.eps, .momentum = 0.1, .group = example.group()}},
             Rngs(example.seed()));
  const std::string weights_file = example.output_file("model.safetensors");
  const std::string chart_file = example.output_file("loss.svg");
  std::vector<std::string> picture_files = data.evaluation.names;
  for (std::string& name : picture_files) name = example.output_file(std::format("predictions/{}.png", name));
  std::cout << std::format("images: {}\n", support::printable(data.description));
  std::cout << std::format("model: {} parameters, {} classes\n", count_params(model), data.classes.size());

  const History history = train(model, data, config, example);
  if (example.group().rank() > 0) return {};

  io::save_safetensors(
      weights_file, state(model),
      {{"classes", detail::join(data.classes)}, {"brightest", detail::concat(data.brightest)}});
  support::write_loss_chart(chart_file, "A UNet's cross-entropy", {history.losses});

  const nn::ConfusionMatrix confusion = evaluate(model, data, picture_files);
  support::Figures figures{{"params", count_params(model)},
                           {"steps", example.steps()},
                           {"classes", std::ssize(data.classes)},
                           {"train_loss", history.last_loss},
                           {"pixel_accuracy", confusion.accuracy()}};
  std::cout << std::format("pixel_accuracy {:.4f}\n", confusion.accuracy());
  const std::vector<double> dice = confusion.dice();
  for (size_t index = 0; index < dice.size(); ++index) {
    std::cout << std::format("dice_{} {:.4f} ({})\n", index, dice[index], data.classes[index]);
    figures.push_back({std::format("dice_{}", index), dice[index]});
  }
  const std::string pictures = picture_files.front().substr(0, picture_files.front().rfind('/'));
  std::cout << std::format("wrote {}, {} and {}, and image, mask and prediction side by side in {}\n",
                           weights_file, history.metrics_file, chart_file, pictures);
  figures.insert(figures.end(), {{"compile_s", history.compile_seconds},
                                 {"weights", weights_file},
                                 {"metrics", history.metrics_file},
                                 {"loss_curve", chart_file},
                                 {"predictions", pictures}});
  return figures;
}

}  // namespace

int main(int argc, char** argv) {
  Config config;
  support::Example example("unet", "Trains a UNet to segment images, then scores and draws its predictions.",
                           /*default_steps=*/300);
  example.allow_ranks();
  support::CommandLine& flags = example.flags();
  support::add_segmentation_flags(flags, config.source);
  flags.integer("--base", config.base, "Channels at full resolution");
  flags.integer("--depth", config.depth, "Times that the image is halved", {.low = 0});
  flags.integer("--batch", config.batch, "Crops per step", {1, 1 << 16});
  flags.integer("--crop", config.crop, "Side of a crop, in pixels");
  flags.real("--learning-rate", config.learning_rate, "Adam's learning rate");
  flags.integer("--workers", config.workers, "Threads that read images ahead", {0, 1024});
  return example.run(argc, argv, [&] { return run(example, config); });
}
