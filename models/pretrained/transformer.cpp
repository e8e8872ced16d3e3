#include <weft/core/checks.h>
#include <weft/core/ops.h>
#include <weft/models/pretrained/parts.h>
#include <weft/models/transformer.h>

#include <cmath>

namespace weft::models {
namespace {

constexpr std::string_view kName = "Attention";

int64_t checked_heads(const AttentionConfig& config) {
  if (config.width % detail::require_size(kName, "heads", config.heads) != 0) {
    fail(kName, ": cannot divide a width of ", config.width, " among ", config.heads,
         " heads; choose a head count that divides ", config.width);
  }
  return config.heads;
}

Tensor split_heads(const Tensor& x, int64_t heads) { return unflatten(x, -1, {heads, x.shape(-1) / heads}); }

/// `key_mask` as [batch, 1, 1, keys].
Tensor padding_mask(const Tensor& key_mask, const Tensor& keys) {
  if (!key_mask.defined()) return {};
  const Shape expected = keys.shape().slice(0, 2);
  if (key_mask.dtype() != DType::bool_ || key_mask.shape() != expected) {
    fail(kName, ": got a key_mask of ", key_mask.dtype(), key_mask.shape(),
         " but needs bools of shape [batch, keys], here ", expected);
  }
  return reshape(key_mask, {expected[0], 1, 1, expected[1]});
}

/// `attention` written out, since the fused op never has the weights to drop. `mask` is of bools.
Tensor attention_with_dropout(const Tensor& queries, const KeysAndValues& memory, Tensor mask, bool causal,
                              const nn::Dropout& dropout) {
  const double scale = 1 / std::sqrt(static_cast<double>(queries.shape(-1)));
  const Tensor scores = matmul(swapaxes(queries, 1, 2), transpose(memory.keys, {0, 2, 3, 1})) * scale;
  if (causal) {
    const DeviceScope beside_scores(scores.device());
    const Tensor past =
        tril(ones({scores.shape(2), scores.shape(3)}, DType::bool_), scores.shape(3) - scores.shape(2));
    mask = mask.defined() ? mask & past : past;
  }
  // Finite even in f16, so that a query that sees no key gives 0, as it does in the fused op, and not NaN.
  constexpr double kHidden = -6e4;
  const Tensor weights =
      mask.defined() ? where(mask, softmax(where(mask, scores, kHidden)), 0) : softmax(scores);
  return swapaxes(matmul(dropout(weights), swapaxes(memory.values, 1, 2)), 1, 2);
}

}  // namespace

Attention::Attention(const AttentionConfig& config, const Rngs& rngs)
    : query(detail::make_projection(config.width, config.width, config.stddev, rngs)),
      key(detail::make_projection(config.width, config.width, config.stddev, rngs, config.key_bias)),
      value(detail::make_projection(config.width, config.width, config.stddev, rngs)),
      output(detail::make_projection(config.width, config.width, config.output_stddev.value_or(config.stddev),
                                     rngs)),
      dropout(config.dropout, rngs),
      heads(checked_heads(config)),
      causal(config.causal) {}

KeysAndValues Attention::keys_and_values(const Tensor& source) const {
  return {split_heads(key(source), heads), split_heads(value(source), heads)};
}

Tensor Attention::operator()(const Tensor& x, const Tensor& key_mask) const {
  return (*this)(x, keys_and_values(x), key_mask);
}

Tensor Attention::operator()(const Tensor& x, const KeysAndValues& memory, const Tensor& key_mask) const {
  return attend(x, memory, padding_mask(key_mask, memory.keys), causal);
}

Tensor Attention::operator()(const Tensor& x, const nn::KeyValueCache& cache) const {
  if (!causal) fail(kName, ": got a cache, which only causal attention can use; leave it out");
  const KeysAndValues added = keys_and_values(x);
  const auto [keys, values, mask] = cache.append(added.keys, added.values);
  return attend(x, {keys, values}, mask, /*hides_future=*/false);
}

Tensor Attention::attend(const Tensor& x, const KeysAndValues& memory, const Tensor& mask,
                         bool hides_future) const {
  const Tensor queries = split_heads(query(x), heads);
  const Tensor mixed =
      dropout.rate > 0 && mode.training()
          ? attention_with_dropout(queries, memory, mask, hides_future, dropout)
          : attention(queries, memory.keys, memory.values, {.mask = mask, .causal = hides_future});
  return output(flatten(mixed, -2));
}

}  // namespace weft::models
