// Fine-tunes a pretrained BERT to classify texts, or pairs of them.
//
//     ./run bert --train train.csv --eval dev.csv    one epoch; CSV, TSV or JSON Lines
//     ./run bert --train train.csv --optimizer soap --lora --model google-bert/bert-base-uncased
//     ./run -n 2 bert --train train.csv              divides each batch between two processes
//     ./run bert --predict "A joy to watch."         classifies with the model that was saved
//
// The first run downloads 91 MB into the Hugging Face cache.

#include <weft/core/autocast.h>
#include <weft/core/ops.h>
#include <weft/distributed/batches.h>
#include <weft/distributed/collectives.h>
#include <weft/graph/module/for_each.h>
#include <weft/graph/module/split.h>
#include <weft/graph/transforms/grad.h>
#include <weft/graph/transforms/jit.h>
#include <weft/models/bert.h>
#include <weft/nn/lora.h>
#include <weft/nn/losses.h>
#include <weft/optim/optimizer.h>
#include <weft/optim/optimizers.h>
#include <weft/optim/rules.h>
#include <weft/optim/schedules.h>
#include <weft/optim/soap.h>

#include <filesystem>
#include <format>
#include <iostream>

#include "support/example.h"
#include "support/text/predictions.h"
#include "support/text/text_data.h"
#include "support/training.h"

using namespace weft;
using models::BertClassifier;
using support::TextBatch;

namespace {

constexpr const char* kDefaultModel = "sentence-transformers/all-MiniLM-L6-v2";

struct Config {
  std::optional<std::string> train, eval, model;
  std::string predict, pair;
  support::TextFormat format;
  std::string optimizer = "adamw";
  std::optional<double> learning_rate, dropout;
  int64_t epochs = 1;
  int64_t batch = 32;
  bool lora = false;
  int64_t lora_rank = 8;
  bool bf16 = false;
};

/// A model with its tokenizer.
struct Classifier {
  BertClassifier model;
  io::Tokenizer tokenizer;

  support::TokenizedTexts tokenize(const support::Texts& texts, const Config& config) const {
    return {texts, tokenizer, config.format, model.bert.config->max_position_embeddings};
  }
};

Tensor logits_of(const BertClassifier& model, const TextBatch& batch) {
  return model(batch.ids, {.mask = batch.mask, .type_ids = batch.type_ids});
}

// Training --------------------------------------------------------------------------------------------

/// The rate rises for a tenth of the steps, and then falls to 0.
optim::Transformation make_optimizer(const Config& config, int64_t steps) {
  const bool is_soap = config.optimizer == "soap";
  // At one rate, SOAP's whitened steps and LoRA's thin ones change the outputs far less than AdamW's do.
  const double peak = config.learning_rate.value_or(is_soap || config.lora ? 1e-3 : 1e-4);
  const int64_t warmup = steps / 10;
  const auto rate =
      optim::warmup_schedule(warmup, optim::linear_schedule({.start = peak, .steps = steps - warmup}));
  // Rotating the feed-forward layers' wide axes too would take most of each step.
  const optim::SoapOptions soap{
      .learning_rate = rate, .b1 = 0.9, .b2 = 0.99, .max_precond_dim = 1024, .decay_vectors = false};
  return optim::chain(
      optim::clip_by_global_norm(1.0),
      is_soap ? optim::soap(soap) : optim::adamw({.learning_rate = rate, .decay_vectors = false}));
}

support::Figures train(BertClassifier& model, const support::TokenizedTexts& data, const Config& config,
                       support::Example& example) {
  const distributed::Group& group = example.group();
  io::Loader loader =
      data.batches({.batch_size = config.batch, .shuffle = true, .seed = example.seed(), .group = group});
  example.set_default_steps(config.epochs * loader.batches_per_epoch());

  if (config.lora) {
    nn::add_lora(model, path("**.query") || path("**.value"), Rngs(example.seed() + 1),
                 {.rank = config.lora_rank, .alpha = 2.0 * config.lora_rank});
  }
  const Filter trained = config.lora ? of<nn::LoraParam> || path("classifier.**") : of<Param>;
  const int64_t trained_params = count_params(model, trained);
  std::cout << std::format("training {} of {} parameters\n", trained_params, count_params(model));

  set_mode(model, Mode::train);
  if (config.dropout)
    for_each_module<nn::Dropout>(model, [&](nn::Dropout& layer) { layer.rate = *config.dropout; });
  distributed::broadcast(model, group);
  Optimizer optimizer(model, example.data_parallel(make_optimizer(config, example.steps())), trained);
  const auto train_step = jit([&](BertClassifier& bert, Optimizer& updater, const TextBatch& batch) {
    auto [loss, grads] = value_and_grad(
        bert, trained, [&] { return nn::cross_entropy(logits_of(bert, batch), batch.labels); });
    const Tensor texts = full({}, batch.labels.size());  // which may differ between ranks
    updater.update(bert, grads, texts);
    return distributed::weighted_mean(loss, texts, group);
  });

  support::Training training(example, {{"model", model}, {"optimizer", optimizer}, {"loader", loader}},
                             {.fixed = {{"classes", detail::join(model.labels())}}});
  while (training.next_step()) {
    const int64_t epoch = loader.epoch() + 1;
    const auto loss = train_step(model, optimizer, loader.next()).item<double>();
    training.record_loss(loss);
    training.progress().set_status(std::format("epoch {}, loss {:.3f}", epoch, loss));
  }
  if (config.lora) nn::merge_lora(model);
  set_mode(model, Mode::eval);
  return {{"trained_params", trained_params},
          {"steps", example.steps()},
          {"train_loss", training.latest("loss")},
          {"compile_s", train_step.stats().compile_seconds},
          {"metrics", training.metrics_file()}};
}

// Classifying -----------------------------------------------------------------------------------------

std::vector<support::Prediction> classify(const Classifier& classifier, const support::Texts& texts,
                                          const Config& config) {
  const auto likeliest = jit([&](const TextBatch& batch) {
    const Tensor probabilities = softmax(logits_of(classifier.model, batch));
    return std::pair(argmax(probabilities, -1), max(probabilities, {-1}));
  });
  std::vector<support::Prediction> predictions(texts.texts.size());
  for (const TextBatch& batch : classifier.tokenize(texts, config).batches({.batch_size = config.batch})) {
    const auto [best, probability] = likeliest(batch);
    const std::vector rows = batch.rows.to_vector<int64_t>();
    const std::vector labels = best.to_vector<int32_t>();
    const std::vector probabilities = probability.to_vector<float>();
    for (size_t i = 0; i < rows.size(); ++i) predictions[rows[i]] = {labels[i], probabilities[i]};
  }
  return predictions;
}

// The program -----------------------------------------------------------------------------------------

Classifier load_to_train(const std::string& name, const std::vector<std::string>& classes, uint64_t seed) {
  return {BertClassifier::from_pretrained(name, classes, {.seed = seed}),
          io::Tokenizer::from_pretrained(name)};
}

Classifier load_trained(const std::string& name) {
  LoadReport report;
  BertClassifier model = BertClassifier::from_pretrained(name, {.report = &report});
  if (!report.missing.empty()) fail("'", name, "' has not learned to classify; add --train FILE");
  // A softmax over one output is always 1.
  if (model.labels().size() < 2) {
    fail("'", name, "' gives one score and no classes; choose a classifier, or add --train FILE");
  }
  if (const auto& problem = model.bert.config->problem_type;
      problem && problem != "single_label_classification") {
    fail("'", name, "' was trained for ", *problem, ", and not to choose one class; add --train FILE");
  }
  return {std::move(model), io::Tokenizer::from_pretrained(name)};
}

support::Figures run(support::Example& example, const Config& config) {
  const std::string folder = example.output_folder() + "/model";
  if (!config.train && !config.eval && config.predict.empty()) {
    fail("give --train FILE to fine-tune, or --eval FILE or --predict TEXT to use the result");
  }
  if (config.predict.empty() && !config.pair.empty()) {
    fail("--pair goes with --predict; for pairs in a file, give --pair-column");
  }
  if (!config.train) support::require_one_process("classifying without --train");
  if (!config.train && !config.model && !std::filesystem::exists(folder + "/model.safetensors")) {
    fail("there is no model in '", folder, "'; make one with --train FILE, or name one with --model");
  }

  // Every file is read first, so that a mistake in one costs no training.
  std::optional<support::Texts> training, held_out, questions;
  if (config.train) training = support::read_training(*config.train, config.format);
  Classifier classifier =
      training ? load_to_train(config.model.value_or(kDefaultModel), training->classes, example.seed())
               : load_trained(config.model.value_or(folder));
  const std::vector<std::string> classes = classifier.model.labels();
  if (config.eval) held_out = support::read_held_out(*config.eval, config.format, classes);
  if (!config.predict.empty())
    questions = support::read_questions(config.predict, config.pair, config.format, classes);
  for (const auto* texts : {&held_out, &questions}) {
    if (training && *texts) support::require_alike(*training, **texts);
  }

  const auto precision = autocast(config.bf16 ? DType::bf16 : DType::f32);
  support::Figures figures;
  if (training) {
    example.output_file("model/config.json");  // throws now if it could not be written later
    std::cout << std::format("data: {}\n", support::describe(*training));
    figures = train(classifier.model, classifier.tokenize(*training, config), config, example);
    if (example.group().rank() > 0) return {};
    classifier.model.save_pretrained(folder);
    classifier.tokenizer.save_pretrained(folder);
    std::cout << std::format("wrote {}\n", folder);
    figures.push_back({"model", folder});
  }
  if (held_out) {
    const std::string file = example.output_file("predictions.csv");
    const std::vector predictions = classify(classifier, *held_out, config);
    const double accuracy = support::accuracy_of(predictions, *held_out);
    std::cout << std::format("accuracy {:.4f} on {}\n", accuracy, support::describe(*held_out));
    support::write_predictions(file, predictions, *held_out);
    std::cout << std::format("wrote {}\n", file);
    figures.insert(figures.end(), {{"accuracy", accuracy}, {"predictions", file}});
  }
  if (questions) std::cout << support::prediction_lines(classify(classifier, *questions, config), *questions);
  return figures;
}

}  // namespace

int main(int argc, char** argv) {
  Config config;
  support::Example example("bert", "Fine-tunes a pretrained BERT to classify texts.",
                           /*default_steps=*/std::nullopt);
  example.allow_ranks();
  support::CommandLine& flags = example.flags();
  flags.path("--train", "FILE", config.train, "Texts and labels to learn from: CSV, TSV or JSON Lines");
  flags.path("--eval", "FILE", config.eval, "Texts and labels to measure the accuracy on");
  flags.text("--predict", config.predict, "A text to classify, or a .txt, .csv, .tsv or .jsonl file of them");
  flags.text("--pair", config.pair, "The second text, if --predict is the first of a pair");
  flags.path("--model", "NAME", config.model,
             std::format("A BERT on the Hugging Face hub, or a folder (default: {} to train, or else the one "
                         "saved in --out)",
                         kDefaultModel));
  flags.one_of("--optimizer", config.optimizer, {"adamw", "soap"}, "The optimizer");
  flags.real("--learning-rate", config.learning_rate,
             "The peak rate (default: 1e-4, or 1e-3 with SOAP or LoRA)");
  flags.real("--dropout", config.dropout, "The dropout rate while training (default: the model's)", {0, 1});
  flags.integer("--epochs", config.epochs, "Passes over the texts, unless --steps is given", {1, 1 << 20});
  flags.integer("--batch", config.batch, "Texts per step");
  flags.toggle("--lora", config.lora, "Train only the head, and adapters on attention's queries and values");
  flags.integer("--lora-rank", config.lora_rank, "The adapters' rank", {1, 1 << 12});
  flags.toggle("--bf16", config.bf16, "Multiply in bf16; the weights stay f32");
  support::add_text_flags(flags, config.format);
  return example.run(argc, argv, [&] { return run(example, config); });
}
