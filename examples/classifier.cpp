// A small convolutional network that learns what an image shows.
//
//     ./run classifier                  trains on Fashion-MNIST (Xiao et al., 2017), if installed
//     ./run classifier --data photos    trains on yours: the folder holds a folder of images per class
//     ./run classifier --resume         goes on after Ctrl-C or a crash

#include <weft/core/ops.h>
#include <weft/core/ops/pooling.h>
#include <weft/graph/module/split.h>
#include <weft/graph/module/update.h>
#include <weft/graph/transforms/grad.h>
#include <weft/graph/transforms/jit.h>
#include <weft/io/loader.h>
#include <weft/nn/batch_norm.h>
#include <weft/nn/convolution.h>
#include <weft/nn/dropout.h>
#include <weft/nn/linear.h>
#include <weft/nn/losses.h>
#include <weft/nn/metrics.h>
#include <weft/optim/optimizer.h>
#include <weft/optim/optimizers.h>
#include <weft/optim/schedules.h>

#include <algorithm>
#include <format>
#include <iostream>
#include <string>
#include <vector>

#include "support/example.h"
#include "support/images/classification_data.h"
#include "support/training.h"
#include "support/unicode.h"

using namespace weft;
using support::LabelledImages;

namespace {

struct Config {
  support::ClassificationSource source;
  int64_t width = 32;
  int64_t batch = 128;
  double learning_rate = 4e-3;
};

// The model -------------------------------------------------------------------------------------------

struct Block {
  nn::Conv2d conv;
  int64_t shrink;
  nn::BatchNorm norm;

  /// Pooling comes first, which leaves a quarter as much to normalize.
  Tensor operator()(const Tensor& x) const {
    return relu(norm(shrink == 1 ? conv(x) : max_pool(conv(x), shrink)));
  }
};

struct Cnn {
  std::vector<Block> blocks;
  nn::Dropout dropout;
  nn::Linear hidden, head;

  /// From u8[batch, height, width, channels] to logits [batch, classes].
  Tensor operator()(const Tensor& images) const {
    Tensor x = images / 255;
    for (const Block& block : blocks) x = block(x);
    return head(relu(hidden(dropout(flatten(x, 1)))));
  }
};

/// For images of `shape`, [height, width, channels]. Blocks halve them until they are small, and one more
/// follows.
Cnn make_cnn(Shape shape, int64_t classes, int64_t width, const Rngs& rngs) {
  constexpr int64_t kSmallSide = 8;
  std::vector<Block> blocks;
  do {
    const int64_t shrink = std::min(shape[0], shape[1]) > kSmallSide ? 2 : 1;
    const int64_t channels = blocks.empty() ? width : 2 * width;
    blocks.push_back({.conv = {shape[2], channels, 3, rngs, {.padding = 1, .bias = false}},
                      .shrink = shrink,
                      .norm = {channels}});
    shape = {shape[0] / shrink, shape[1] / shrink, channels};
  } while (blocks.back().shrink > 1);
  return {.blocks = std::move(blocks),
          .dropout = {0.2, rngs},
          .hidden = {shape.elements(), 4 * width, rngs},
          .head = {4 * width, classes, rngs}};
}

// Training --------------------------------------------------------------------------------------------

struct History {
  support::LossCurve losses;
  double last_loss = 0;
  std::string metrics_file;
  double compile_seconds = 0;
};

History train(Cnn& model, const LabelledImages& data, const Config& config, const support::Example& example) {
  io::Loader loader(io::TensorDataset{data}, {.batch_size = std::min(config.batch, data.labels.size()),
                                              .shuffle = true,
                                              .seed = example.seed(),
                                              .drop_last = true});
  const auto schedule = optim::warmup_cosine_schedule(
      {.peak = config.learning_rate, .warmup_steps = example.steps() / 10, .total_steps = example.steps()});
  Optimizer optimizer(model,
                      optim::adamw({.learning_rate = schedule, .weight_decay = 0.1, .decay_vectors = false}));
  const auto train_step = jit([](Cnn& cnn, Optimizer& updater, const LabelledImages& batch) {
    auto [loss, grads] = value_and_grad(
        cnn, [&] { return nn::cross_entropy(cnn(batch.images), batch.labels, {.label_smoothing = 0.1}); });
    updater.update(cnn, grads);
    return loss;
  });

  support::Training training(example, {{"model", model}, {"optimizer", optimizer}, {"loader", loader}});
  while (training.next_step()) {
    const int64_t epoch = loader.epoch() + 1;
    const auto loss = train_step(model, optimizer, loader.next()).item<double>();
    training.record_loss(loss);
    training.progress().set_status(std::format("epoch {}, loss {:.3f}", epoch, loss));
  }
  return {{"training", training.history("loss")},
          training.latest("loss"),
          training.metrics_file(),
          train_step.stats().compile_seconds};
}

double measure_accuracy(const Cnn& model, const LabelledImages& data, const Config& config) {
  const ScopedMode for_testing(model, Mode::eval);
  const nn::Accuracy accuracy;
  const auto count =
      jit([&](const LabelledImages& batch) { accuracy.update(model(batch.images), batch.labels); });
  for (const LabelledImages& batch : io::Loader(io::TensorDataset{data}, {.batch_size = config.batch}))
    count(batch);
  return accuracy.value();
}

// The program -----------------------------------------------------------------------------------------

support::Figures run(const support::Example& example, const Config& config) {
  const support::ClassificationData data = support::read_classification_data(config.source);
  const Shape image_shape = data.training.images.shape().slice(1);
  Cnn model = make_cnn(image_shape, std::ssize(data.classes), config.width, Rngs(example.seed()));
  const std::string weights_file = example.output_file("model.safetensors");
  const std::string chart_file = example.output_file("loss.svg");
  std::cout << std::format("data: {}\n", support::printable(data.description));
  std::cout << std::format("{} training and {} test images of {}, in {} classes\n",
                           data.training.labels.size(), data.test.labels.size(), to_string(image_shape),
                           data.classes.size());
  std::cout << std::format("model: {} parameters\n", count_params(model));

  const History history = train(model, data.training, config, example);
  io::Metadata class_names;
  for (const std::string& name : data.classes) {
    class_names.emplace(std::format("class_{}", class_names.size()), support::printable(name));
  }
  io::save_safetensors(weights_file, state(model, of<Param> || of<BatchStat>), class_names);
  support::write_loss_chart(chart_file, "A classifier's cross-entropy", {history.losses});

  const double accuracy = measure_accuracy(model, data.test, config);
  std::cout << std::format("accuracy {:.4f} on the test images\n", accuracy);
  std::cout << std::format("wrote {}, {} and {}\n", weights_file, history.metrics_file, chart_file);
  return {{"params", count_params(model)},
          {"steps", example.steps()},
          {"classes", std::ssize(data.classes)},
          {"train_loss", history.last_loss},
          {"accuracy", accuracy},
          {"compile_s", history.compile_seconds},
          {"weights", weights_file},
          {"metrics", history.metrics_file},
          {"loss_curve", chart_file}};
}

}  // namespace

int main(int argc, char** argv) {
  Config config;
  support::Example example("classifier", "Trains a small convolutional network to classify images.",
                           /*default_steps=*/3000);
  support::CommandLine& flags = example.flags();
  support::add_classification_flags(flags, config.source);
  flags.integer("--width", config.width, "Channels of the first convolution", {1, 1 << 16});
  flags.integer("--batch", config.batch, "Images per step");
  flags.real("--learning-rate", config.learning_rate, "AdamW's peak learning rate");
  return example.run(argc, argv, [&] { return run(example, config); });
}
