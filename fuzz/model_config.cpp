// An input is the JSON files of one of the tests' tiny models, joined as `split_files` expects and named like
// "gpt2_f16/config.json". They are put beside that model's weights, and a model that loads is run.
#include <weft/core/ops/creation.h>
#include <weft/models/bert.h>
#include <weft/models/gpt2.h>
#include <weft/models/whisper.h>

#include <array>

#include "support.h"

namespace weft::fuzz {
namespace {

namespace fs = std::filesystem;

template <class Model>
Model load() {
  LoadReport report;
  // The folder exists, so the hub is not asked.
  return Model::from_pretrained(scratch(), {.report = &report, .hub = {.offline = true}});
}

template <class Model>
void run_on_tokens() {
  load<Model>()(zeros({1, 2}, DType::i32));
}

void run_whisper() {
  const auto model = load<models::Whisper>();
  const std::vector<int32_t> prompt = model.prompt("en");
  model.decode(zeros({1, 1, model.config->d_model}), tensor(prompt, {1, std::ssize(prompt)}));
}

struct TinyModel {
  /// From the project's root, which is the working folder.
  std::string_view folder;
  void (*run)();
};

constexpr auto kModels = std::to_array<TinyModel>({
    {"tests/pretrained/fixtures/bert_classifier", run_on_tokens<models::BertClassifier>},
    {"tests/pretrained/fixtures/bert_old_masked_lm", run_on_tokens<models::BertMaskedLm>},
    {"tests/pretrained/fixtures/gpt2_bf16_shards", run_on_tokens<models::Gpt2>},
    {"tests/pretrained/fixtures/gpt2_f16", run_on_tokens<models::Gpt2>},
    {"tests/speech/fixtures/small_whisper", run_whisper},
});

}  // namespace

void test_one(std::string_view input) {
  const auto files = split_files(input);
  for (const auto& [folder, run] : kModels) {
    const fs::path model = fs::path(folder).filename();
    if (!files.contains(model / "config.json")) continue;
    for (const char* name : {"config.json", "generation_config.json", "model.safetensors.index.json"}) {
      if (const auto file = files.find(model / name); file != files.end()) write_file(name, file->second);
    }
    for (const fs::path& file : fs::directory_iterator(fs::absolute(folder))) {
      if (file.extension() == ".safetensors") fs::create_symlink(file, scratch() / file.filename());
    }
    accepts([&] { run(); });
    return;
  }
}

}  // namespace weft::fuzz
