#include <weft/models/bert.h>
#include <weft/models/pretrained/loading.h>
#include <weft/models/pretrained/saving.h>

// How transformers stores BERT.
namespace weft::models {
namespace {

using detail::ConfigFile;
using detail::StoredModel;
using detail::WeightFormat;

constexpr const char* kModelType = "bert";

WeightFormat encoder_format() {
  return {.names = {{"tokens", "embeddings.word_embeddings"},
                    {"positions", "embeddings.position_embeddings"},
                    {"token_types", "embeddings.token_type_embeddings"},
                    {"norm", "embeddings.LayerNorm"},
                    {"layers.*.attention.query", "encoder.layer.*.attention.self.query"},
                    {"layers.*.attention.key", "encoder.layer.*.attention.self.key"},
                    {"layers.*.attention.value", "encoder.layer.*.attention.self.value"},
                    {"layers.*.attention.output", "encoder.layer.*.attention.output.dense"},
                    {"layers.*.attention_norm", "encoder.layer.*.attention.output.LayerNorm"},
                    {"layers.*.feed_forward.up", "encoder.layer.*.intermediate.dense"},
                    {"layers.*.feed_forward.down", "encoder.layer.*.output.dense"},
                    {"layers.*.feed_forward_norm", "encoder.layer.*.output.LayerNorm"},
                    {"pooler", "pooler.dense"}},
          .prefix = "bert.",
          .ignored = {"embeddings.position_ids", "embeddings.token_type_ids"},
          .optional = path("pooler.*")};
}

WeightFormat classifier_format() {
  WeightFormat format = encoder_format().inside("bert");
  format.names.push_back({"classifier", "classifier"});
  format.optional = path("bert.pooler.*") || path("classifier.*");
  return format;
}

WeightFormat masked_lm_format() {
  WeightFormat format = encoder_format().inside("bert");
  format.names.insert(format.names.end(), {{"transform", "cls.predictions.transform.dense"},
                                           {"norm", "cls.predictions.transform.LayerNorm"},
                                           {"bias", "cls.predictions.bias"},
                                           {"bias", "cls.predictions.decoder.bias"},
                                           {"bert.tokens", "cls.predictions.decoder"}});
  format.optional = !path("bert.**");
  return format;
}

/// What transformers calls classes that were given no names.
std::vector<std::string> unnamed_labels(int64_t count) {
  std::vector<std::string> labels;
  while (std::ssize(labels) < count) labels.push_back(detail::concat("LABEL_", labels.size()));
  return labels;
}

BertConfig read_config(const ConfigFile& file) {
  file.require("position_embedding_type", std::string("absolute"));
  file.require("is_decoder", false);
  auto config = file.get_fields<BertConfig>();
  if (!file.contains("id2label")) {
    // Other sizes must match a stored tensor. This one makes names, and perhaps a head, from nothing.
    constexpr int64_t kMostUnnamed = 100'000;
    const int64_t count = file.get("num_labels", std::ssize(config.id2label));
    if (count > kMostUnnamed) {
      fail("its config has ", count, " labels without names, and the limit is ", kMostUnnamed,
           "; name them in \"id2label\", as transformers does when it saves a model");
    }
    config.id2label = unnamed_labels(count);
  }
  return config;
}

template <class Model>
void save(const io::FilePath& folder, const Model& model, const BertConfig& config,
          const WeightFormat& format, const std::string& architecture) {
  std::map<std::string, int64_t> label2id;
  for (int64_t id = 0; const std::string& label : config.id2label) label2id[label] = id++;
  ConfigFile settings = detail::config_for(kModelType, architecture);
  settings.set("label2id", label2id);
  detail::save_pretrained(folder, model, config, format, std::move(settings));
}

}  // namespace

Bert Bert::from_pretrained(const io::FilePath& name_or_folder, const PretrainedOptions& options) {
  return detail::from_pretrained(name_or_folder, kModelType, options, [](const StoredModel& stored) {
    return stored.load<Bert>(read_config(stored.config()), encoder_format());
  });
}

void Bert::save_pretrained(const io::FilePath& folder) const {
  save(folder, *this, *config, encoder_format(), "BertModel");
}

BertClassifier BertClassifier::from_pretrained(const io::FilePath& name_or_folder,
                                               const PretrainedOptions& options) {
  return detail::from_pretrained(name_or_folder, kModelType, options, [](const StoredModel& stored) {
    return stored.load<BertClassifier>(read_config(stored.config()), classifier_format());
  });
}

BertClassifier BertClassifier::from_pretrained(const io::FilePath& name_or_folder,
                                               const std::vector<std::string>& labels,
                                               const PretrainedOptions& options) {
  return detail::from_pretrained(name_or_folder, kModelType, options, [&](const StoredModel& stored) {
    BertConfig config = read_config(stored.config());
    WeightFormat format = classifier_format();
    if (config.id2label != labels && config.id2label != unnamed_labels(std::ssize(labels))) {
      format.replaced = path("classifier.*");
    }
    config.id2label = labels;
    config.problem_type.reset();
    return stored.load<BertClassifier>(config, format);
  });
}

void BertClassifier::save_pretrained(const io::FilePath& folder) const {
  save(folder, *this, *bert.config, classifier_format(), "BertForSequenceClassification");
}

BertMaskedLm BertMaskedLm::from_pretrained(const io::FilePath& name_or_folder,
                                           const PretrainedOptions& options) {
  return detail::from_pretrained(name_or_folder, kModelType, options, [](const StoredModel& stored) {
    stored.config().require("tie_word_embeddings", true);
    return stored.load<BertMaskedLm>(read_config(stored.config()), masked_lm_format());
  });
}

void BertMaskedLm::save_pretrained(const io::FilePath& folder) const {
  save(folder, *this, *bert.config, masked_lm_format(), "BertForMaskedLM");
}

}  // namespace weft::models
