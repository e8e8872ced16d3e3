#pragma once

#include <weft/core/dtype.h>

#include <cstdint>

// softmax(scale q kᵀ + mask) v in f32, a block of scores at a time. Results do not depend on the thread
// count. Outputs are dense and overlap no input.
namespace weft::detail::cpu {

/// Strides, in elements, of a [batch, position, head, feature] operand whose features are contiguous.
struct HeadStrides {
  int64_t batch = 0;
  int64_t position = 0;
  int64_t head = 0;
};

enum class MaskKind : uint8_t {
  none,
  boolean,   ///< One byte each; true attends.
  additive,  ///< f32; -inf hides a key.
};

/// Strides, in elements, of a [batch, head, query, key] mask; 0 broadcasts.
struct MaskStrides {
  int64_t batch = 0;
  int64_t head = 0;
  int64_t query = 0;
  int64_t key = 0;
};

struct Attention {
  int64_t batch = 0;
  int64_t queries = 0;
  int64_t keys = 0;
  int64_t heads = 0;
  int64_t key_heads = 0;  ///< Divides `heads`: head h reads key head h / (heads / key_heads).
  int64_t key_width = 0;
  int64_t value_width = 0;
  HeadStrides q;  ///< [batch, queries, heads, key_width]
  HeadStrides k;  ///< [batch, keys, key_heads, key_width]
  HeadStrides v;  ///< [batch, keys, key_heads, value_width]
  float scale = 1;
  bool causal = false;  ///< Query i sees the keys up to and including i + keys - queries.
  MaskKind mask_kind = MaskKind::none;
  MaskStrides mask;
};

struct AttentionInputs {
  const float* q = nullptr;
  const float* k = nullptr;
  const float* v = nullptr;
  const void* mask = nullptr;
};

/// Writes out[batch, queries, heads, value_width] and the scores' log-sum-exp as two terms, lse[batch, heads,
/// 2, queries]: the largest score, and the rest. Added up, a mask of -1e9 would swallow the second. A query
/// that sees no key gets 0, and -inf for both.
void attention_forward(const Attention& attention, const AttentionInputs& inputs, float* out, float* lse);

/// Whether there are so few queries, as in decoding, that reading the keys and values is most of the work.
bool has_few_queries(int64_t queries, int64_t keys);

/// `AttentionInputs` of f32, bf16 or f16.
struct TypedAttentionInputs {
  DType dtype = DType::f32;
  const void* q = nullptr;
  const void* k = nullptr;
  const void* v = nullptr;
  const void* mask = nullptr;
};

/// `attention_forward` where `has_few_queries`. It reads halves as they lie, and `out` has their dtype.
void attend_few_queries(const Attention& attention, const TypedAttentionInputs& inputs, void* out,
                        float* lse);

/// What the backward pass reads besides the forward pass's inputs, and what it writes.
struct AttentionGradients {
  const float* g = nullptr;  ///< The cotangent of `out`.
  HeadStrides g_strides;
  const float* out = nullptr;
  const float* lse = nullptr;
  float* dq = nullptr;
  float* dk = nullptr;
  float* dv = nullptr;
};

void attention_backward(const Attention& attention, const AttentionInputs& inputs,
                        const AttentionGradients& gradients);

}  // namespace weft::detail::cpu
