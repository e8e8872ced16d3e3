#pragma once

#include <weft/nn/any.h>
#include <weft/nn/key_value_cache.h>
#include <weft/nn/linear.h>
#include <weft/nn/rotary.h>

#include <optional>

namespace weft::nn {

struct MultiHeadAttentionOptions {
  /// Fewer key and value heads than `heads` gives grouped-query attention; 1 gives multi-query attention.
  std::optional<int64_t> key_heads;
  /// width / heads by default.
  std::optional<int64_t> head_width;
  /// The width of the memory in cross-attention: `width` by default.
  std::optional<int64_t> memory_width;
  /// Each position sees only itself and those before it.
  bool causal = false;
  /// Rotates queries and keys by their positions. For self-attention only.
  std::optional<RotaryOptions> rotary;

  /// For all four projections.
  bool bias = true;
  /// For the weights of `query`, `key` and `value`. Defaults to PyTorch's: Xavier uniform.
  Initializer weight_init;
  /// For the weight of `output`. Defaults to `weight_init` if that is given, and otherwise to Linear's.
  Initializer output_init;
  /// Defaults to zeros.
  Initializer bias_init;
  /// Of the parameters.
  DType dtype = DType::f32;
};

/// What one call of `MultiHeadAttention` may be given beside its input.
struct AttentionInputs {
  /// [batch, keys, memory_width]: where keys and values come from, if not from the input itself.
  Tensor memory;
  /// Broadcasts to [batch, heads, queries, keys]. A bool mask is true where a query may attend, which is
  /// the opposite of torch.nn.MultiheadAttention. A float mask is added to the scores.
  Tensor mask;
  /// Bools [batch, keys]: true for real tokens and false for padding.
  Tensor key_mask;
  /// [queries] or [batch, queries], for `rotary`: by default 0, 1, 2..., or the cache's next positions.
  Tensor positions;
  /// Takes the input's keys and values, and adds those of earlier calls. `keys` above is then its capacity.
  const KeyValueCache* cache = nullptr;
};

/// Multi-head attention (Vaswani et al., 2017), from [batch, queries, width] to the same shape.
///
///     attention(x)
///     attention(x, {.memory = encoded, .key_mask = is_token})
///     attention(next_token, {.cache = &cache})
class MultiHeadAttention {
 public:
  /// `heads` must divide `width`, unless `head_width` is given.
  MultiHeadAttention(int64_t width, int64_t heads, const Rngs& rngs,
                     const MultiHeadAttentionOptions& options = {});

  Tensor operator()(const Tensor& x, const AttentionInputs& inputs = {}) const;

  /// An empty cache for `capacity` tokens, with this layer's heads, dtype and device.
  KeyValueCache make_cache(int64_t batch, int64_t capacity) const;

  /// Holds a `Linear`, until surgery such as `add_lora` puts another layer of the same sizes in its place.
  using Projection = Any<Tensor(const Tensor&)>;

  Projection query;   // width -> heads * head_width
  Projection key;     // memory_width -> key_heads * head_width
  Projection value;   // memory_width -> key_heads * head_width
  Projection output;  // heads * head_width -> width

  WEFT_MODULE(MultiHeadAttention, query, key, value, output, width, memory_width, key_heads, head_width,
              causal, rotary)

 private:
  struct Sizes;
  MultiHeadAttention(const Sizes& sizes, const Rngs& rngs, const MultiHeadAttentionOptions& options);

  int64_t width;
  int64_t memory_width;
  int64_t key_heads;
  int64_t head_width;
  bool causal;
  std::optional<RotaryOptions> rotary;
};

}  // namespace weft::nn
