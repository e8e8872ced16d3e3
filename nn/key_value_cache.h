#pragma once

#include <weft/graph/module/module.h>
#include <weft/graph/module/variable.h>

#include <optional>

namespace weft::nn {

struct KeyValueCacheOptions {
  /// `head_width` by default.
  std::optional<int64_t> value_width;
  /// Of the keys and values.
  DType dtype = DType::f32;
};

/// The keys and values of the tokens that one attention layer has seen, in `capacity` slots.
///
/// How many are filled is data, so one compiled function serves every position. Under `jit` only the new
/// slots are written; outside it each `append` copies the cache.
///
///     const auto [keys, values, mask] = cache.append(k, v);
///     const Tensor y = attention(q, keys, values, {.mask = mask});
class KeyValueCache {
 public:
  /// Every slot, filled or not.
  struct Contents {
    Tensor keys;
    Tensor values;
    /// Bools [tokens, capacity]: each new token sees its own slot and those before it. It takes the place of
    /// attention's `causal`, which would line the last token up with the last slot.
    Tensor mask;
  };

  /// Empty, on the default device.
  KeyValueCache(int64_t batch, int64_t capacity, int64_t key_heads, int64_t head_width,
                const KeyValueCacheOptions& options = {});

  /// Writes `key` and `value`, each [batch, tokens, key_heads, width], to the next free slots.
  /// If they do not fit, it throws `IndexError` and changes nothing.
  Contents append(const Tensor& key, const Tensor& value) const;

  /// Where the next `tokens` tokens will go: i32 [tokens], for position embeddings.
  Tensor next_positions(int64_t tokens) const;

  /// Empties the cache.
  void reset() const;

  int64_t capacity() const { return keys.value().shape(-3); }

  Cache keys;      // [batch, capacity, key_heads, head_width]
  Cache values;    // [batch, capacity, key_heads, value_width]
  Cache position;  // i32 []: how many slots are filled

  WEFT_MODULE(KeyValueCache, keys, values, position)
};

}  // namespace weft::nn
