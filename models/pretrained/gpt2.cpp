#include <weft/core/ops.h>
#include <weft/graph/module/split.h>
#include <weft/graph/transforms/jit.h>
#include <weft/models/gpt2.h>
#include <weft/models/pretrained/loading.h>
#include <weft/models/pretrained/parts.h>
#include <weft/models/pretrained/saving.h>

#include <cmath>

namespace weft::models {
namespace {

constexpr std::string_view kName = "Gpt2";
constexpr const char* kModelType = "gpt2";

nn::Embedding make_table(int64_t count, const Gpt2Config& config, const Rngs& rngs) {
  return {count, config.n_embd, rngs, {.weight_init = nn::init::normal(config.initializer_range)}};
}

nn::LayerNorm make_norm(const Gpt2Config& config) {
  return {config.n_embd, {.eps = config.layer_norm_epsilon}};
}

Gpt2::Layer make_layer(const Gpt2Config& config, const Rngs& rngs) {
  const int64_t width = config.n_embd;
  const int64_t inner = config.n_inner.value_or(4 * width);
  const double stddev = config.initializer_range;
  // What is added to the residual stream starts smaller the more additions there are.
  const double residual_stddev = stddev / std::sqrt(2 * static_cast<double>(config.n_layer));
  return {.attention_norm = make_norm(config),
          .attention = {{.width = width,
                         .heads = config.n_head,
                         .causal = true,
                         .dropout = config.attn_pdrop,
                         .stddev = stddev,
                         .output_stddev = residual_stddev},
                        rngs},
          .feed_forward_norm = make_norm(config),
          .feed_forward = {.up = detail::make_projection(width, inner, stddev, rngs),
                           .activation = detail::activation_named(config.activation_function),
                           .down = detail::make_projection(inner, width, residual_stddev, rngs)},
          .dropout = {config.resid_pdrop, rngs}};
}

detail::WeightFormat format_for(const Gpt2Config& config) {
  const detail::WeightLayout transposed{.transposed = true};
  const auto third = [](int64_t part) {
    return detail::WeightLayout{.transposed = true, .part = part, .parts = 3};
  };
  return {.names = {{"tokens", "transformer.wte"},
                    {"positions", "transformer.wpe"},
                    {"layers.*.attention_norm", "transformer.h.*.ln_1"},
                    {"layers.*.attention.query", "transformer.h.*.attn.c_attn", third(0)},
                    {"layers.*.attention.key", "transformer.h.*.attn.c_attn", third(1)},
                    {"layers.*.attention.value", "transformer.h.*.attn.c_attn", third(2)},
                    {"layers.*.attention.output", "transformer.h.*.attn.c_proj", transposed},
                    {"layers.*.feed_forward_norm", "transformer.h.*.ln_2"},
                    {"layers.*.feed_forward.up", "transformer.h.*.mlp.c_fc", transposed},
                    {"layers.*.feed_forward.down", "transformer.h.*.mlp.c_proj", transposed},
                    {"norm", "transformer.ln_f"},
                    {config.tie_word_embeddings ? "tokens" : "head", "lm_head"}},
          .prefix = "transformer.",
          .ignored = {"h.*.attn.bias", "h.*.attn.masked_bias"},  // the causal mask
          .optional = path("head.*")};
}

}  // namespace

Tensor Gpt2::Layer::operator()(const Tensor& x, const nn::KeyValueCache* cache) const {
  const Tensor normed = attention_norm(x);
  const Tensor mixed = x + dropout(cache != nullptr ? attention(normed, *cache) : attention(normed));
  return mixed + dropout(feed_forward(feed_forward_norm(mixed)));
}

Gpt2::Gpt2(const Gpt2Config& config, const Rngs& rngs)
    : config(config),
      tokens(make_table(config.vocab_size, config, rngs)),
      positions(make_table(config.n_positions, config, rngs)),
      dropout(config.embd_pdrop, rngs),
      norm(make_norm(config)) {
  const int64_t count = detail::require_layer_count(kName, "n_layer", config.n_layer);
  while (std::ssize(layers) < count) layers.push_back(make_layer(config, rngs));
  if (!config.tie_word_embeddings) {
    head = detail::make_projection(config.n_embd, config.vocab_size, config.initializer_range, rngs,
                                   /*bias=*/false);
  }
}

Gpt2 Gpt2::from_pretrained(const io::FilePath& name_or_folder, const PretrainedOptions& options) {
  return detail::from_pretrained(name_or_folder, kModelType, options, [](const detail::StoredModel& stored) {
    stored.config().require("scale_attn_weights", true);
    stored.config().require("scale_attn_by_inverse_layer_idx", false);
    stored.config().require("add_cross_attention", false);
    const auto settings = stored.config().get_fields<Gpt2Config>();
    return stored.load<Gpt2>(settings, format_for(settings));
  });
}

void Gpt2::save_pretrained(const io::FilePath& folder) const {
  detail::save_pretrained(folder, *this, *config, format_for(*config),
                          detail::config_for(kModelType, "GPT2LMHeadModel"));
}

Tensor Gpt2::logits(const Tensor& states) const {
  return head ? (*head)(norm(states)) : tokens.logits(norm(states));
}

Tensor Gpt2::operator()(const Tensor& ids) const {
  detail::require_token_ids(kName, ids, positions.count());
  Tensor x = dropout(tokens(ids) + positions.weight.value()[Slice{.stop = ids.shape(1)}]);
  for (const Layer& layer : layers) x = layer(x, nullptr);
  return logits(x);
}

std::vector<nn::KeyValueCache> Gpt2::make_caches(int64_t batch, int64_t capacity) const {
  return detail::make_caches(kName, positions, std::ssize(layers), config->n_head, batch, capacity);
}

Tensor Gpt2::next_logits(const Tensor& ids, const std::vector<nn::KeyValueCache>& caches) const {
  detail::require_token_ids(kName, ids, positions.count());
  if (caches.size() != layers.size()) {
    fail(kName, ": got ", caches.size(), " caches for ", layers.size(), " layers; get them from make_caches");
  }
  Tensor x = dropout(tokens(ids) + positions(caches.front().next_positions(ids.shape(1))));
  for (size_t index = 0; index < layers.size(); ++index) x = layers[index](x, &caches[index]);
  return logits(x[{Slice{}, -1}]);
}

std::vector<int32_t> Gpt2::generate(const std::vector<int32_t>& prompt, GenerationOptions options) const {
  if (!options.stop_tokens) options.stop_tokens = detail::as_tokens(config->eos_token_id);
  const auto caches = make_caches(1, cache_capacity(std::ssize(prompt), positions.count(), options));
  // A clone shares the weights but not the modes, which other threads may be reading.
  const Gpt2 model = clone(*this);
  set_mode(model, Mode::eval);
  const auto step = jit([&](const Tensor& ids) { return model.next_logits(ids, caches); });
  const DeviceScope beside_weights(tokens.weight.value().device());
  return models::generate(step, tensor(prompt, {1, std::ssize(prompt)}), positions.count(), options).front();
}

}  // namespace weft::models
