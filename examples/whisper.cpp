// Transcribes speech with Whisper, and fine-tunes its token embedding on clips of your own.
//
//     ./run whisper --transcribe talk.mp3                 any length, rate and number of channels
//     ./run whisper --train train.csv --eval dev.csv      each row has a file_name and a transcription
//     ./run whisper --transcribe clip.wav --model out/whisper/model
//
// The first run downloads 151 MB into the Hugging Face cache.

#include <weft/core/ops.h>
#include <weft/graph/module/split.h>
#include <weft/graph/transforms/grad.h>
#include <weft/io/loader.h>
#include <weft/io/tokenizer.h>
#include <weft/models/whisper_transcriber.h>
#include <weft/nn/losses.h>
#include <weft/nn/word_error_rate.h>
#include <weft/optim/optimizer.h>
#include <weft/optim/optimizers.h>
#include <weft/optim/schedules.h>

#include <algorithm>
#include <format>
#include <iostream>
#include <iterator>
#include <map>

#include "support/csv_file.h"
#include "support/example.h"
#include "support/speech/clip_encoder.h"
#include "support/speech/spoken_words.h"
#include "support/training.h"
#include "support/unicode.h"

using namespace weft;
using models::Whisper;
using support::Clip;

namespace {

struct Config {
  std::optional<std::string> train, eval, transcribe;
  std::string model = "openai/whisper-tiny";
  std::string language;
  support::ClipColumns columns;
  double learning_rate = 1e-4;
  int64_t epochs = 1;
  int64_t batch = 8;
  int64_t cache_mb = 2048;
};

// Transcripts as tokens -------------------------------------------------------------------------------

constexpr int32_t kNoLabel = nn::CrossEntropyOptions().ignore_index;

/// One clip's, or with a new first axis, a batch's.
struct Tokens {
  Tensor ids;     // i32 [length]: the prompt, then the text
  Tensor labels;  // i32 [length]: what follows each, unless that is more of the prompt
  Tensor clip;    // i64 []: its row in the table
};

std::vector<Tokens> tokenize(const std::vector<Clip>& clips, const Whisper& model,
                             const io::Tokenizer& tokenizer) {
  const std::vector prompt = model.prompt(model.generation_config->language.value(),
                                          model.generation_config->task.value_or("transcribe"));
  const int64_t room = model.config->max_target_positions - std::ssize(prompt);
  std::vector<Tokens> rows;
  for (const Clip& clip : clips) {
    // Whisper begins its own transcripts with a space.
    const std::vector text =
        tokenizer.encode(' ' + clip.text, {.add_special_tokens = false, .split_special_tokens = true}).ids;
    if (std::ssize(text) > room) {
      fail(clip.where, ": the transcript has ", text.size(), " tokens, but the model has positions for only ",
           room, "; split it and its audio into shorter clips");
    }
    std::vector ids = prompt;
    std::vector labels(prompt.size() - 1, kNoLabel);
    for (auto* row : {&ids, &labels}) row->insert(row->end(), text.begin(), text.end());
    labels.push_back(static_cast<int32_t>(model.config->eos_token_id));
    rows.push_back({tensor(ids), tensor(labels), tensor<int64_t>({std::ssize(rows)}, {})});
  }
  return rows;
}

// Fine-tuning -----------------------------------------------------------------------------------------

struct Scores {
  double loss = 0;  // per token
  double word_error_rate = 0;
};

/// A model at work on clips. It keeps count of the time spent compiling.
class FineTuner {
 public:
  FineTuner(Whisper& model, io::Tokenizer tokenizer, const Config& config)
      : model_(model),
        tokenizer_(std::move(tokenizer)),
        config_(config),
        encode_(model, config.cache_mb << 20) {}

  /// One short clip is easily misheard, so several vote.
  std::string commonest_language(const std::vector<Clip>& clips) {
    constexpr size_t kMostVoters = 16;
    const size_t voters = std::min(clips.size(), kMostVoters);
    models::WhisperTranscriber transcriber(model_);
    std::map<std::string, int64_t> votes;
    for (size_t i = 0; i < voters; ++i)
      ++votes[transcriber.detect_language(encode_(clips[i * clips.size() / voters]))];
    compile_seconds_ += transcriber.compile_seconds();
    const auto& [language, count] =
        *std::ranges::max_element(votes, {}, [](const auto& entry) { return entry.second; });
    std::cerr << std::format(
        "note: heard the language '{}' in {} of {} clips; if that is wrong, give --language\n",
        support::printable(language), count, voters);
    return language;
  }

  /// Writes what it hears to `file`.
  Scores evaluate(const std::vector<Clip>& clips, const std::string& file) {
    const nn::Mean loss;
    const auto add_loss = jit([&](const Tensor& encoded, const Tokens& tokens) {
      const Tensor logits = model_.decode(encoded, expand_dims(tokens.ids, 0))[0];
      loss.update(nn::cross_entropy(logits, tokens.labels, {.reduction = nn::Reduction::none}),
                  tokens.labels != kNoLabel);
    });
    const nn::WordErrorRate errors;
    models::WhisperTranscriber transcriber(model_);
    const std::vector rows = tokenize(clips, model_, tokenizer_);
    std::string table = "file_name,transcription,heard\n";
    io::Progress progress("evaluating", std::ssize(clips));
    for (size_t row = 0; row < clips.size(); ++row) {
      const Tensor encoded = encode_(clips[row]);
      add_loss(encoded, rows[row]);
      const std::string heard = tokenizer_.decode(transcriber.transcribe_encoded(encoded).tokens);
      errors.update(support::spoken_words(heard), support::spoken_words(clips[row].text));
      table += std::format("{},{},{}\n", support::csv_cell(clips[row].file),
                           support::csv_cell(clips[row].text), support::csv_cell(detail::trimmed(heard)));
      progress.advance();
    }
    support::write_csv(file, table);
    compile_seconds_ += add_loss.stats().compile_seconds + transcriber.compile_seconds();
    return {loss.value(), errors.value()};
  }

  support::Figures train(const std::vector<Clip>& clips, std::vector<Tokens> rows,
                         support::Example& example) {
    // A batch is as long as its longest transcript, so the step meets many shapes.
    io::Loader loader(std::move(rows), {.batch_size = config_.batch,
                                        .shuffle = true,
                                        .seed = example.seed(),
                                        .padding = {{"ids"}, {"labels", kNoLabel}}});
    example.set_default_steps(config_.epochs * loader.batches_per_epoch());

    const Filter embedding = path("decoder.tokens.weight");
    std::cout << std::format("training {} of {} parameters on {} clips\n", count_params(model_, embedding),
                             count_params(model_), clips.size());
    const auto rate = optim::linear_schedule({.start = config_.learning_rate, .steps = example.steps()});
    Optimizer optimizer(model_, optim::adam({.learning_rate = rate}), embedding);
    const auto train_step =
        jit([&](const std::vector<Tensor>& encoded, const Tensor& ids, const Tensor& labels) {
          auto [loss, grads] = value_and_grad(model_, embedding, [&] {
            return nn::cross_entropy(model_.decode(concatenate(encoded), ids), labels);
          });
          optimizer.update(model_, grads);
          return loss;
        });

    support::Training training(
        example, {{"embedding", model_.decoder.tokens}, {"optimizer", optimizer}, {"loader", loader}});
    double step_seconds = 0;
    while (training.next_step()) {
      const Tokens batch = loader.next();
      std::vector<Tensor> encoded;
      for (const int64_t row : batch.clip.to_vector<int64_t>()) encoded.push_back(encode_(clips[row]));

      const support::Stopwatch stopwatch;
      const auto loss = train_step(encoded, batch.ids, batch.labels).item<double>();
      step_seconds += stopwatch.seconds();
      training.record_loss(loss);
      training.progress().set_status(std::format("loss {:.3f}", loss));
    }

    const JitStats stats = train_step.stats();
    compile_seconds_ += stats.compile_seconds;
    return {{"trained_params", count_params(model_, embedding)},
            {"steps", example.steps()},
            {"step_shapes", stats.traces},
            {"step_compile_share", stats.compile_seconds / step_seconds},
            {"train_loss", training.latest("loss")},
            {"metrics", training.metrics_file()}};
  }

  double compile_seconds() const { return compile_seconds_ + encode_.compile_seconds(); }
  int64_t encoder_runs() const { return encode_.runs(); }

 private:
  Whisper& model_;
  io::Tokenizer tokenizer_;
  const Config& config_;
  support::ClipEncoder encode_;
  double compile_seconds_ = 0;
};

// The program -----------------------------------------------------------------------------------------

/// Prompts and transcriptions then use it, and it is saved with the model.
void assume_language(Whisper& model, const std::string& language) {
  models::WhisperGenerationConfig generation = *model.generation_config;
  generation.language = language;
  model.generation_config = generation;
}

support::Figures train_and_evaluate(Whisper& model, const io::Tokenizer& tokenizer, const Config& config,
                                    support::Example& example) {
  const auto read = [&](const std::optional<std::string>& table) {
    return table ? support::read_clips(*table, config.columns, model.window_seconds()) : std::vector<Clip>();
  };
  const std::vector<Clip> training = read(config.train);
  const std::vector<Clip> held_out = read(config.eval);
  if (config.train) example.output_file("model/config.json");  // throws now if it could not be written later

  const support::Stopwatch stopwatch;
  FineTuner tuner(model, tokenizer, config);
  if (!model.generation_config->language) {
    assume_language(model, tuner.commonest_language(config.train ? training : held_out));
  }
  std::vector rows = tokenize(training, model, tokenizer);

  support::Figures figures{{"language", model.generation_config->language.value()}};
  const auto evaluate = [&](const std::string& suffix) {
    if (!config.eval) return;
    const std::string file = example.output_file("transcripts" + suffix + ".csv");
    const auto [loss, rate] = tuner.evaluate(held_out, file);
    std::cout << std::format("loss{0} {1:.4f}, wer{0} {2:.4f} on {3} clips\nwrote {4}\n", suffix, loss, rate,
                             held_out.size(), file);
    figures.insert(figures.end(), {{"loss" + suffix, loss}, {"wer" + suffix, rate}});
  };
  evaluate(config.train ? "_before" : "");
  if (config.train) {
    std::ranges::move(tuner.train(training, std::move(rows), example), std::back_inserter(figures));
    const std::string folder = example.output_folder() + "/model";
    model.save_pretrained(folder);
    tokenizer.save_pretrained(folder);
    std::cout << std::format("wrote {}\n", folder);
    figures.push_back({"model", folder});
    evaluate("_after");
  }

  const double seconds = stopwatch.seconds();
  const double share = tuner.compile_seconds() / seconds;
  std::cout << std::format("compiling took {:.2f}% of the time: {:.3f} of {:.1f} s\n", 100 * share,
                           tuner.compile_seconds(), seconds);
  figures.insert(figures.end(), {{"encoder_runs", tuner.encoder_runs()},
                                 {"compile_s", tuner.compile_seconds()},
                                 {"compile_share", share}});
  return figures;
}

/// Prints each window's text as soon as it is known, and returns all of it.
std::string transcribe(const Whisper& model, const io::Tokenizer& tokenizer, const io::Audio& audio) {
  io::StreamDecoder decoder(tokenizer);
  std::string text;
  const auto print = [&](std::string piece) {
    if (text.empty()) piece.erase(0, piece.find_first_not_of(' '));
    std::cout << support::printable(piece);
    text += piece;
  };
  const auto on_window = [&](std::span<const int32_t> tokens) {
    for (const int32_t token : tokens) print(decoder.push(token));
  };
  models::WhisperTranscriber(model).transcribe(audio, {.on_window = on_window});
  print(decoder.finish());
  std::cout << '\n';
  return text;
}

support::Figures run(support::Example& example, const Config& config) {
  if (!config.train && !config.eval && !config.transcribe) {
    fail("give --transcribe FILE for the text of a recording, or --train FILE and --eval FILE to fine-tune");
  }
  std::optional<io::Audio> recording;
  if (config.transcribe) {
    recording = support::load_speech(*config.transcribe);
    if (recording->samples.size() == 0) fail("'", *config.transcribe, "' holds no sound");
  }
  Whisper model = Whisper::from_pretrained(config.model, {.seed = example.seed()});
  const auto tokenizer = io::Tokenizer::from_pretrained(config.model);
  if (!config.language.empty()) assume_language(model, config.language);

  support::Figures figures;
  if (config.train || config.eval) figures = train_and_evaluate(model, tokenizer, config, example);
  if (recording) figures.push_back({"text", transcribe(model, tokenizer, *recording)});
  return figures;
}

}  // namespace

int main(int argc, char** argv) {
  Config config;
  support::Example example("whisper", "Transcribes speech with Whisper, and fine-tunes its token embedding.",
                           /*default_steps=*/std::nullopt, {.keep = 2});
  support::CommandLine& flags = example.flags();
  flags.path("--transcribe", "FILE", config.transcribe,
             "A recording to print the text of: WAV, FLAC, MP3 or Ogg");
  flags.path("--train", "FILE", config.train,
             "Audio files and transcripts to learn from: CSV, TSV or JSON Lines");
  flags.path("--eval", "FILE", config.eval,
             "Audio files and transcripts to measure the loss and word errors on");
  flags.text("--model", config.model, "A Whisper on the Hugging Face hub, or a folder");
  flags.text("--language", config.language,
             "The speech's language, such as en (default: the model's, or detected)");
  flags.path("--audio-column", "NAME", config.columns.audio,
             "The audio files' column, by name or position from 1");
  flags.path("--text-column", "NAME", config.columns.text, "The transcripts' column");
  flags.real("--learning-rate", config.learning_rate, "Adam's first rate, which falls to 0");
  flags.integer("--epochs", config.epochs, "Passes over the clips, unless --steps is given", {1, 1 << 20});
  flags.integer("--batch", config.batch, "Clips per step");
  flags.integer("--cache-mb", config.cache_mb, "Memory for encoded clips, in MiB", {0, 1 << 30});
  return example.run(argc, argv, [&] { return run(example, config); });
}
