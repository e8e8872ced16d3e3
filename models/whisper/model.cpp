#include <weft/core/checks.h>
#include <weft/core/ops.h>
#include <weft/models/pretrained/loading.h>
#include <weft/models/pretrained/parts.h>
#include <weft/models/whisper.h>

#include <cmath>

namespace weft::models {
namespace {

constexpr std::string_view kName = "Whisper";

/// The sines of angles that grow at rates from 1 down to 1/10,000 per position, and then their cosines.
Tensor sinusoids(int64_t positions, int64_t width) {
  detail::require_size(kName, "max_source_positions", positions);
  if (width % 2 != 0) fail(kName, ": d_model is ", width, "; it must be even, to hold sines and cosines");
  const Tensor angles =
      expand_dims(arange(positions, DType::f32), 1) * exp(linspace(0, -std::log(1e4), width / 2));
  return concatenate({sin(angles), cos(angles)}, 1);
}

nn::Conv1d make_conv(int64_t channels, int64_t stride, const WhisperConfig& config, const Rngs& rngs) {
  return {channels,
          config.d_model,
          3,
          rngs,
          {.stride = stride,
           .padding = 1,
           .weight_init = nn::init::normal(config.init_std),
           .bias_init = nn::init::zeros()}};
}

nn::Embedding make_table(int64_t count, const WhisperConfig& config, const Rngs& rngs) {
  return {count, config.d_model, rngs, {.weight_init = nn::init::normal(config.init_std)}};
}

Attention make_attention(int64_t heads, bool causal, const WhisperConfig& config, const Rngs& rngs) {
  return {{.width = config.d_model,
           .heads = heads,
           .causal = causal,
           .key_bias = false,
           .dropout = config.attention_dropout,
           .stddev = config.init_std},
          rngs};
}

FeedForward make_feed_forward(int64_t inner, const WhisperConfig& config, const Rngs& rngs) {
  return {.up = detail::make_projection(config.d_model, inner, config.init_std, rngs),
          .activation = detail::activation_named(config.activation_function),
          .down = detail::make_projection(inner, config.d_model, config.init_std, rngs)};
}

Whisper::Encoder make_encoder(const WhisperConfig& config, const Rngs& rngs) {
  Whisper::Encoder encoder{.widen = make_conv(config.num_mel_bins, 1, config, rngs),
                           .halve = make_conv(config.d_model, 2, config, rngs),
                           .positions = sinusoids(config.max_source_positions, config.d_model),
                           .dropout = {config.dropout, rngs},
                           .norm = nn::LayerNorm(config.d_model)};
  const int64_t count = detail::require_layer_count(kName, "encoder_layers", config.encoder_layers);
  while (std::ssize(encoder.layers) < count) {
    encoder.layers.push_back(
        {.attention_norm = nn::LayerNorm(config.d_model),
         .attention = make_attention(config.encoder_attention_heads, /*causal=*/false, config, rngs),
         .feed_forward_norm = nn::LayerNorm(config.d_model),
         .feed_forward = make_feed_forward(config.encoder_ffn_dim, config, rngs),
         .dropout = {config.dropout, rngs}});
  }
  return encoder;
}

Whisper::Decoder make_decoder(const WhisperConfig& config, const Rngs& rngs) {
  Whisper::Decoder decoder{.tokens = make_table(config.vocab_size, config, rngs),
                           .positions = make_table(config.max_target_positions, config, rngs),
                           .dropout = {config.dropout, rngs},
                           .norm = nn::LayerNorm(config.d_model)};
  const int64_t count = detail::require_layer_count(kName, "decoder_layers", config.decoder_layers);
  while (std::ssize(decoder.layers) < count) {
    decoder.layers.push_back(
        {.attention_norm = nn::LayerNorm(config.d_model),
         .attention = make_attention(config.decoder_attention_heads, /*causal=*/true, config, rngs),
         .cross_attention_norm = nn::LayerNorm(config.d_model),
         .cross_attention = make_attention(config.decoder_attention_heads, /*causal=*/false, config, rngs),
         .feed_forward_norm = nn::LayerNorm(config.d_model),
         .feed_forward = make_feed_forward(config.decoder_ffn_dim, config, rngs),
         .dropout = {config.dropout, rngs}});
  }
  return decoder;
}

void require_one_per_layer(std::string_view what, size_t count, const Whisper::Decoder& decoder) {
  if (count == decoder.layers.size()) return;
  fail(kName, ": got ", what, " for ", count, " layers, but the decoder has ", decoder.layers.size(),
       "; use make_", what);
}

}  // namespace

Tensor Whisper::EncoderLayer::operator()(const Tensor& x) const {
  const Tensor mixed = x + dropout(attention(attention_norm(x)));
  return mixed + dropout(feed_forward(feed_forward_norm(mixed)));
}

Tensor Whisper::DecoderLayer::operator()(const Tensor& x, const KeysAndValues& memory,
                                         const nn::KeyValueCache* cache) const {
  const Tensor normed = attention_norm(x);
  const Tensor mixed = x + dropout(cache != nullptr ? attention(normed, *cache) : attention(normed));
  const Tensor informed = mixed + dropout(cross_attention(cross_attention_norm(mixed), memory));
  return informed + dropout(feed_forward(feed_forward_norm(informed)));
}

Whisper::Whisper(const WhisperConfig& config, const Rngs& rngs)
    : config(config),
      generation_config({}),
      encoder(make_encoder(config, rngs)),
      decoder(make_decoder(config, rngs)) {}

Tensor Whisper::features(const io::Audio& audio) const {
  return whisper_features(audio, {.mel_bins = config->num_mel_bins, .min_frames = window_frames()});
}

Tensor Whisper::encode(const Tensor& features) const {
  detail::require_floating(kName, "features", features);
  if (features.rank() != 3 || features.shape().slice(1) != Shape{window_frames(), config->num_mel_bins}) {
    fail(kName, ": got features of shape ", features.shape(), " but needs [batch, ", window_frames(), ", ",
         config->num_mel_bins, "]; stack what `features` makes of clips of up to ", window_seconds(),
         " s, or give longer audio to a WhisperTranscriber");
  }
  Tensor x = gelu(encoder.halve(gelu(encoder.widen(cast(features, encoder.positions.dtype())))));
  x = encoder.dropout(x + encoder.positions);
  for (const EncoderLayer& layer : encoder.layers) x = layer(x);
  return encoder.norm(x);
}

std::vector<KeysAndValues> Whisper::make_memory(const Tensor& encoded) const {
  detail::require_floating(kName, "encoded", encoded);
  if (encoded.rank() != 3 || encoded.shape(2) != config->d_model) {
    fail(kName, ": got encoded audio of shape ", encoded.shape(), " but needs [batch, positions, ",
         config->d_model, "], as `encode` gives");
  }
  std::vector<KeysAndValues> memory;
  memory.reserve(decoder.layers.size());
  for (const DecoderLayer& layer : decoder.layers)
    memory.push_back(layer.cross_attention.keys_and_values(encoded));
  return memory;
}

Tensor Whisper::decode(const Tensor& encoded, const Tensor& ids) const {
  detail::require_token_ids(kName, ids, decoder.positions.count());
  const std::vector<KeysAndValues> memory = make_memory(encoded);
  Tensor x =
      decoder.dropout(decoder.tokens(ids) + decoder.positions.weight.value()[Slice{.stop = ids.shape(1)}]);
  for (size_t index = 0; index < memory.size(); ++index) x = decoder.layers[index](x, memory[index], nullptr);
  return decoder.tokens.logits(decoder.norm(x));
}

std::vector<nn::KeyValueCache> Whisper::make_caches(int64_t batch, int64_t capacity) const {
  return detail::make_caches(kName, decoder.positions, std::ssize(decoder.layers),
                             config->decoder_attention_heads, batch, capacity);
}

Tensor Whisper::next_logits(const std::vector<KeysAndValues>& memory, const Tensor& ids,
                            const std::vector<nn::KeyValueCache>& caches) const {
  detail::require_token_ids(kName, ids, decoder.positions.count());
  require_one_per_layer("memory", memory.size(), decoder);
  require_one_per_layer("caches", caches.size(), decoder);
  Tensor x =
      decoder.dropout(decoder.tokens(ids) + decoder.positions(caches.front().next_positions(ids.shape(1))));
  for (size_t index = 0; index < memory.size(); ++index)
    x = decoder.layers[index](x, memory[index], &caches[index]);
  return decoder.tokens.logits(decoder.norm(x[{Slice{}, -1}]));
}

}  // namespace weft::models
