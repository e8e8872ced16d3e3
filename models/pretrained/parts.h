#pragma once

#include <weft/models/transformer.h>
#include <weft/nn/embedding.h>

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

// What the pretrained transformers are built and run with.
namespace weft::detail {

/// A Linear whose weight is drawn from a normal distribution and whose bias, if any, is 0.
models::Projection make_projection(int64_t in_features, int64_t out_features, double stddev, const Rngs& rngs,
                                   bool bias = true);

/// The function that transformers calls "gelu", "gelu_new", "gelu_pytorch_tanh", "relu", "silu" or "swish".
models::Activation activation_named(std::string_view name);

/// Requires integer `ids` of shape [batch, length], where length is from 1 to `positions`.
void require_token_ids(std::string_view who, const Tensor& ids, int64_t positions);

/// A config's `ids`, in the type that tokens have everywhere else. Throws if one does not fit.
std::vector<int32_t> as_tokens(std::span<const int64_t> ids);

/// An empty cache for each layer of a decoder, with the width, dtype and device of its table of `positions`.
std::vector<nn::KeyValueCache> make_caches(std::string_view who, const nn::Embedding& positions,
                                           int64_t layers, int64_t heads, int64_t batch, int64_t capacity);

}  // namespace weft::detail
