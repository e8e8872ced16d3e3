#pragma once

#include <weft/io/file_path.h>
#include <weft/models/pretrained.h>
#include <weft/models/transformer.h>
#include <weft/nn/embedding.h>
#include <weft/nn/normalization.h>

#include <optional>
#include <string>
#include <vector>

// BERT (Devlin et al., 2019), as Hugging Face's transformers computes it. Link `weft::pretrained`.
namespace weft::models {

/// The names and meanings are those of config.json, and the defaults are bert-base's.
struct BertConfig {
  int64_t vocab_size = 30522;
  int64_t hidden_size = 768;
  int64_t num_hidden_layers = 12;
  int64_t num_attention_heads = 12;
  int64_t intermediate_size = 3072;
  std::string hidden_act = "gelu";
  double hidden_dropout_prob = 0.1;
  double attention_probs_dropout_prob = 0.1;
  int64_t max_position_embeddings = 512;
  int64_t type_vocab_size = 2;
  double initializer_range = 0.02;
  double layer_norm_eps = 1e-12;
  int64_t pad_token_id = 0;
  /// `hidden_dropout_prob` by default.
  std::optional<double> classifier_dropout;
  /// The name of each of `BertClassifier`'s classes.
  std::vector<std::string> id2label = {"LABEL_0", "LABEL_1"};
  /// How a stored head's logits are meant to be read, such as "multi_label_classification". The model itself
  /// ignores it, and giving `from_pretrained` labels clears it.
  std::optional<std::string> problem_type;

  bool operator==(const BertConfig&) const = default;
};

/// What may come with the token ids. Each has their shape, [batch, length].
struct BertInputs {
  /// False or 0 for padding. By default there is none.
  Tensor mask;
  /// 0 for the first text of a pair and 1 for the second. By default all are 0.
  Tensor type_ids;
};

/// The encoder: transformers' BertModel.
class Bert {
 public:
  /// One block, on [batch, length, hidden_size]. `key_mask` is as in `Attention`.
  struct Layer {
    Attention attention;
    nn::LayerNorm attention_norm;
    FeedForward feed_forward;
    nn::LayerNorm feed_forward_norm;
    nn::Dropout dropout;

    Tensor operator()(const Tensor& x, const Tensor& key_mask) const;
  };

  /// With random weights.
  Bert(const BertConfig& config, const Rngs& rngs);

  /// Loads a model from the hub or a folder, leaving out any head that it has.
  static Bert from_pretrained(const io::FilePath& name_or_folder, const PretrainedOptions& options = {});
  /// Writes config.json and model.safetensors, which `from_pretrained` and transformers both load.
  void save_pretrained(const io::FilePath& folder) const;

  /// From token ids [batch, length] to the last layer's states [batch, length, hidden_size].
  Tensor operator()(const Tensor& ids, const BertInputs& inputs = {}) const;
  /// From those states to the pooler's summary of the first token: [batch, hidden_size].
  Tensor pool(const Tensor& states) const;

  Static<BertConfig> config;
  nn::Embedding tokens;
  nn::Embedding positions;
  nn::Embedding token_types;
  nn::LayerNorm norm;
  nn::Dropout dropout;
  std::vector<Layer> layers;
  std::optional<Projection> pooler;  // `BertMaskedLm` has none

  WEFT_MODULE(Bert, config, tokens, positions, token_types, norm, dropout, layers, pooler)
};

/// Gives each text a class: transformers' BertForSequenceClassification.
class BertClassifier {
 public:
  /// With random weights, and a class for each of `config.id2label`.
  BertClassifier(const BertConfig& config, const Rngs& rngs);

  /// Loads a model with the classes that it was saved with. If it has no head, one starts at random.
  static BertClassifier from_pretrained(const io::FilePath& name_or_folder,
                                        const PretrainedOptions& options = {});
  /// Loads a model to be fine-tuned for `labels`. A stored head is kept only if it has the same labels in the
  /// same order, or as many that were never named.
  static BertClassifier from_pretrained(const io::FilePath& name_or_folder,
                                        const std::vector<std::string>& labels,
                                        const PretrainedOptions& options = {});
  /// As `Bert::save_pretrained`.
  void save_pretrained(const io::FilePath& folder) const;

  /// From token ids [batch, length] to logits [batch, labels].
  Tensor operator()(const Tensor& ids, const BertInputs& inputs = {}) const;

  /// The name of each class, in the order of the logits.
  const std::vector<std::string>& labels() const { return bert.config->id2label; }

  Bert bert;
  nn::Dropout dropout;
  Projection classifier;

  WEFT_MODULE(BertClassifier, bert, dropout, classifier)
};

/// Predicts masked tokens: transformers' BertForMaskedLM. Its output matrix is the token embedding.
class BertMaskedLm {
 public:
  /// With random weights.
  BertMaskedLm(const BertConfig& config, const Rngs& rngs);

  /// If the files have no head, one starts at random.
  static BertMaskedLm from_pretrained(const io::FilePath& name_or_folder,
                                      const PretrainedOptions& options = {});
  /// As `Bert::save_pretrained`.
  void save_pretrained(const io::FilePath& folder) const;

  /// From token ids [batch, length] to logits [batch, length, vocab_size].
  Tensor operator()(const Tensor& ids, const BertInputs& inputs = {}) const;
  /// The head alone, for the states [..., hidden_size] of chosen positions.
  Tensor logits(const Tensor& states) const;

  Bert bert;
  Projection transform;
  nn::LayerNorm norm;
  Param bias;  // [vocab_size]

  WEFT_MODULE(BertMaskedLm, bert, transform, norm, bias)
};

}  // namespace weft::models
