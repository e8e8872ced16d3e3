#pragma once

#include <weft/nn/any.h>
#include <weft/nn/dropout.h>
#include <weft/nn/key_value_cache.h>
#include <weft/nn/linear.h>

#include <optional>

// The parts that the pretrained transformers share. Link `weft::pretrained`.
namespace weft::models {

/// Holds an `nn::Linear`, until surgery puts something else in its place.
using Projection = nn::Any<Tensor(const Tensor&)>;

/// An elementwise function, such as `gelu`.
using Activation = Tensor (*)(const Tensor&);

/// A transformer block's two-layer perceptron, on the last axis.
struct FeedForward {
  Projection up;
  Activation activation;
  Projection down;

  Tensor operator()(const Tensor& x) const { return down(activation(up(x))); }
};

struct AttentionConfig {
  /// Of the input and the output. `heads` must divide it.
  int64_t width = 0;
  int64_t heads = 0;
  /// Each position sees only itself and those before it.
  bool causal = false;
  /// Whether `key` has a bias, as the other projections always do.
  bool key_bias = true;
  /// The share of attention weights that are dropped in `Mode::train`. Above 0, training holds the
  /// [batch, heads, queries, keys] scores in memory, which the fused kernel never does.
  double dropout = 0;
  /// Of the initial weights.
  double stddev = 0.02;
  /// For `output`: `stddev` by default.
  std::optional<double> output_stddev;
};

/// Each [batch, keys, heads, width / heads].
struct KeysAndValues {
  Tensor keys;
  Tensor values;
};

/// Multi-head attention, from [batch, queries, width] to the same shape. Unlike `nn::MultiHeadAttention`, it
/// has projections that can be replaced, and dropout.
class Attention {
 public:
  Attention(const AttentionConfig& config, const Rngs& rngs);

  /// Self-attention. `key_mask`, bools [batch, keys], is false for padding.
  Tensor operator()(const Tensor& x, const Tensor& key_mask = {}) const;
  /// Causal self-attention that adds `x` to `cache`, and sees all that it holds.
  Tensor operator()(const Tensor& x, const nn::KeyValueCache& cache) const;
  /// Cross-attention to what `keys_and_values` made of another sequence, which a decoder needs only once.
  Tensor operator()(const Tensor& x, const KeysAndValues& memory, const Tensor& key_mask = {}) const;

  /// The projections of `source` [batch, keys, width].
  KeysAndValues keys_and_values(const Tensor& source) const;

  Projection query;
  Projection key;
  Projection value;
  Projection output;
  nn::Dropout dropout;

  WEFT_MODULE(Attention, query, key, value, output, dropout, mode, heads, causal)

 private:
  Tensor attend(const Tensor& x, const KeysAndValues& memory, const Tensor& mask, bool hides_future) const;

  ModeFlag mode;
  int64_t heads;
  bool causal;
};

}  // namespace weft::models
