#pragma once

#include <optional>
#include <vector>

#include "transformer.h"

// The GPT-2 decoder that most workloads share.
namespace bench {

/// One projection gives the queries, keys and values.
struct CausalAttention {
  weft::nn::Linear query_key_value;
  weft::nn::Linear output;
  int64_t heads;
  std::optional<weft::nn::KeyValueCache> cache;

  weft::Tensor operator()(const weft::Tensor& x) const;
};

struct CrossAttention {
  weft::nn::LayerNorm norm;
  weft::nn::MultiHeadAttention attention;
};

struct DecoderBlock {
  weft::nn::LayerNorm attention_norm;
  CausalAttention attention;
  std::optional<CrossAttention> cross;
  weft::nn::LayerNorm feed_forward_norm;
  FeedForward feed_forward;

  weft::Tensor operator()(weft::Tensor x, const weft::Tensor& memory) const;
};

struct Decoder {
  weft::nn::Embedding tokens;
  weft::nn::Embedding positions;
  std::vector<DecoderBlock> blocks;
  weft::nn::LayerNorm norm;
  bool scan_blocks;
  bool remat_blocks;

  /// The loss. `memory` is for blocks with cross-attention.
  weft::Tensor operator()(const weft::Tensor& ids, const weft::Tensor& targets,
                          const weft::Tensor& memory = {}) const;

  /// Applies every block to `x` [batch, tokens, width].
  weft::Tensor run_blocks(weft::Tensor x, const weft::Tensor& memory = {}) const;
};

/// With neither cross-attention nor caches. `settings` says how its blocks are applied.
Decoder make_decoder(const TransformerSizes& sizes, const Settings& settings, const weft::Rngs& rngs);

}  // namespace bench
