#include <weft/core/ops.h>
#include <weft/models/bert.h>
#include <weft/models/pretrained/loading.h>
#include <weft/models/pretrained/parts.h>

namespace weft::models {
namespace {

constexpr std::string_view kName = "Bert";

nn::Embedding make_table(int64_t count, const BertConfig& config, const Rngs& rngs) {
  return {count, config.hidden_size, rngs, {.weight_init = nn::init::normal(config.initializer_range)}};
}

nn::LayerNorm make_norm(const BertConfig& config) {
  return {config.hidden_size, {.eps = config.layer_norm_eps}};
}

Bert::Layer make_layer(const BertConfig& config, const Rngs& rngs) {
  const int64_t width = config.hidden_size;
  const double stddev = config.initializer_range;
  return {.attention = {{.width = width,
                         .heads = config.num_attention_heads,
                         .dropout = config.attention_probs_dropout_prob,
                         .stddev = stddev},
                        rngs},
          .attention_norm = make_norm(config),
          .feed_forward = {.up = detail::make_projection(width, config.intermediate_size, stddev, rngs),
                           .activation = detail::activation_named(config.hidden_act),
                           .down = detail::make_projection(config.intermediate_size, width, stddev, rngs)},
          .feed_forward_norm = make_norm(config),
          .dropout = {config.hidden_dropout_prob, rngs}};
}

void require_like_ids(std::string_view what, const Tensor& input, const Tensor& ids) {
  if (input.defined() && input.shape() != ids.shape()) {
    fail(kName, ": ", what, " has shape ", input.shape(), " but must have that of the ids, ", ids.shape());
  }
}

int64_t label_count(const BertConfig& config) {
  if (config.id2label.empty()) fail("BertClassifier: there are no labels; give each class a name");
  return std::ssize(config.id2label);
}

}  // namespace

Tensor Bert::Layer::operator()(const Tensor& x, const Tensor& key_mask) const {
  const Tensor mixed = attention_norm(x + dropout(attention(x, key_mask)));
  return feed_forward_norm(mixed + dropout(feed_forward(mixed)));
}

Bert::Bert(const BertConfig& config, const Rngs& rngs)
    : config(config),
      tokens(make_table(config.vocab_size, config, rngs)),
      positions(make_table(config.max_position_embeddings, config, rngs)),
      token_types(make_table(config.type_vocab_size, config, rngs)),
      norm(make_norm(config)),
      dropout(config.hidden_dropout_prob, rngs),
      pooler(
          detail::make_projection(config.hidden_size, config.hidden_size, config.initializer_range, rngs)) {
  const int64_t count = detail::require_layer_count(kName, "num_hidden_layers", config.num_hidden_layers);
  while (std::ssize(layers) < count) layers.push_back(make_layer(config, rngs));
}

Tensor Bert::operator()(const Tensor& ids, const BertInputs& inputs) const {
  detail::require_token_ids(kName, ids, positions.count());
  require_like_ids("mask", inputs.mask, ids);
  require_like_ids("type_ids", inputs.type_ids, ids);

  const Tensor types =
      inputs.type_ids.defined() ? token_types(inputs.type_ids) : token_types.weight.value()[0];
  const Tensor key_mask = inputs.mask.defined() ? cast(inputs.mask, DType::bool_) : Tensor();
  Tensor x = dropout(norm(tokens(ids) + types + positions.weight.value()[Slice{.stop = ids.shape(1)}]));
  for (const Layer& layer : layers) x = layer(x, key_mask);
  return x;
}

Tensor Bert::pool(const Tensor& states) const {
  if (!pooler) fail(kName, ": this model has no pooler; use the first token's state, or the mean of all");
  return tanh((*pooler)(states[{Slice{}, 0}]));
}

BertClassifier::BertClassifier(const BertConfig& config, const Rngs& rngs)
    : bert(config, rngs),
      dropout(config.classifier_dropout.value_or(config.hidden_dropout_prob), rngs),
      classifier(
          detail::make_projection(config.hidden_size, label_count(config), config.initializer_range, rngs)) {}

Tensor BertClassifier::operator()(const Tensor& ids, const BertInputs& inputs) const {
  return classifier(dropout(bert.pool(bert(ids, inputs))));
}

BertMaskedLm::BertMaskedLm(const BertConfig& config, const Rngs& rngs)
    : bert(config, rngs),
      transform(
          detail::make_projection(config.hidden_size, config.hidden_size, config.initializer_range, rngs)),
      norm(make_norm(config)),
      bias(zeros({config.vocab_size})) {
  bert.pooler.reset();
}

Tensor BertMaskedLm::operator()(const Tensor& ids, const BertInputs& inputs) const {
  return logits(bert(ids, inputs));
}

Tensor BertMaskedLm::logits(const Tensor& states) const {
  const Tensor x = norm(detail::activation_named(bert.config->hidden_act)(transform(states)));
  return linear(x, bert.tokens.weight.value(), bias.value());
}

}  // namespace weft::models
