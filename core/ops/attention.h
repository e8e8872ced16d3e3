#pragma once

#include <weft/core/tensor.h>

#include <optional>

namespace weft {

struct AttentionOptions {
  /// Broadcasts to [batch, heads, queries, keys]. A bool mask is true where a query may attend; a float one
  /// is added to the scores.
  Tensor mask;
  /// Query i sees keys up to i + keys - queries: the last query lines up with the last key, as a cache needs.
  bool causal = false;
  /// Multiplies the scores; 1 / sqrt(width) by default.
  std::optional<double> scale;
};

/// softmax(scale * query key^T) value, for each head.
///
///     query [batch, queries, heads, width]
///     key   [batch, keys, key_heads, width]
///     value [batch, keys, key_heads, value_width]
///     gives [batch, queries, heads, value_width]
///
/// Each run of heads / key_heads query heads shares one key head. A query that may see no key gives 0.
/// On the CPU the scores are never held whole, except in f64 or to differentiate a float mask.
Tensor attention(const Tensor& query, const Tensor& key, const Tensor& value,
                 const AttentionOptions& options = {});

}  // namespace weft
