#include <weft/backends/cpu/kernels/attention_blocks.h>
#include <weft/backends/cpu/kernels/matrix_product.h>
#include <weft/backends/cpu/kernels/scratch.h>
#include <weft/backends/cpu/threads.h>

#include <algorithm>
#include <limits>

// A few queries cannot fill a vector, so their scores lie along the keys instead, whole rows at once.
namespace weft::detail::cpu {
namespace {

constexpr float kHidden = -std::numeric_limits<float>::infinity();

/// One head's part of the operands and the results.
struct Head {
  MatrixView q, k, v;  // [position, feature]
  MatrixView mask;     // [query, key], if there is one
  std::byte* out;      // the first query's
  float* largest;      // [query]
  float* log_total;    // [query]
};

Head find_head(const Attention& a, const TypedAttentionInputs& inputs, void* out, float* lse, int64_t index) {
  const int64_t batch = index / a.heads;
  const int64_t head = index % a.heads;
  const int64_t key_head = head / (a.heads / a.key_heads);
  const auto matrix = [&](const void* data, const HeadStrides& strides, int64_t which) {
    const MatrixView heads{data, strides.batch, strides.head, inputs.dtype};
    return MatrixView{heads.from(batch, which).data, strides.position, 1, inputs.dtype};
  };
  float* largest = lse + index * 2 * a.queries;
  return {.q = matrix(inputs.q, a.q, head),
          .k = matrix(inputs.k, a.k, key_head),
          .v = matrix(inputs.v, a.v, key_head),
          .mask = a.mask_kind != MaskKind::none ? mask_matrix(a, inputs.mask, batch, head) : MatrixView{},
          .out = static_cast<std::byte*>(out) +
                 (batch * a.queries * a.heads + head) * a.value_width * size_of(inputs.dtype),
          .largest = largest,
          .log_total = largest + a.queries};
}

/// [query, key], valid until the next call.
MatrixView weigh_keys(const Attention& a, const Head& head) {
  const int64_t stride = round_up(a.keys, kLineFloats);
  const int64_t query_stride = round_up(a.key_width, kLineFloats);
  thread_local Scratch scratch;
  float* mask_row = scratch.reserve(stride + a.queries * (stride + query_stride));
  float* scores = mask_row + stride;
  float* queries = scores + a.queries * stride;
  copy_block({.from = head.q,
              .rows = a.queries,
              .columns = a.key_width,
              .to = queries,
              .to_stride = query_stride,
              .scale = a.scale});
  multiply_by_few_rows({.m = a.queries,
                        .n = a.keys,
                        .k = a.key_width,
                        .a = {queries, query_stride},
                        .b = head.k.transposed(),
                        .c = scores,
                        .c_stride = stride});

  for (int64_t query = 0; query < a.queries; ++query) {
    float* row = scores + query * stride;
    if (a.mask_kind != MaskKind::none) {
      copy_block({.from = head.mask.from(query, 0), .rows = 1, .columns = a.keys, .to = mask_row});
      apply_mask({row, 1, a.keys, stride}, mask_row, a.mask_kind);
    }
    if (a.causal)
      std::fill(row + std::max<int64_t>(query + 1 + a.keys - a.queries, 0), row + a.keys, kHidden);
    normalize_scores(row, a.keys, head.largest[query], head.log_total[query]);
  }
  return {scores, stride};
}

void attend(const Attention& a, const Head& head) {
  const DType dtype = head.v.dtype;
  const int64_t stride = round_up(a.value_width, kLineFloats);
  thread_local Scratch scratch;
  float* sums = scratch.reserve(a.queries * stride);
  const MatrixProduct product{.m = a.queries,
                              .n = a.value_width,
                              .k = a.keys,
                              .a = weigh_keys(a, head),
                              .b = head.v,
                              .c = sums,
                              .c_stride = stride};
  if (dtype == DType::f32) {
    multiply_by_tiles(product,
                      {.rows = a.queries, .depth = kBlockKeys, .columns = a.value_width, .streams_b = true});
  } else {
    multiply_by_scaled_rows(product);
  }

  for (int64_t query = 0; query < a.queries; ++query) {
    float* row = sums + query * stride;
    // Weights of 0 do not cancel values that are not finite.
    if (head.log_total[query] == kHidden) std::fill_n(row, a.value_width, 0.0F);
    void* to = head.out + query * a.heads * a.value_width * size_of(dtype);
    if (dtype == DType::f32) {
      std::copy_n(row, a.value_width, static_cast<float*>(to));
    } else {
      narrow_floats(row, a.value_width, dtype, static_cast<uint16_t*>(to));
    }
  }
}

}  // namespace

bool has_few_queries(int64_t queries, int64_t keys) { return queries > 0 && queries <= kFewRows && keys > 0; }

void attend_few_queries(const Attention& a, const TypedAttentionInputs& inputs, void* out, float* lse) {
  const int64_t grain = items_per_task(a.batch * a.heads, work_per_key_head(a) * a.key_heads / a.heads);
  parallel_for_ranges(a.batch * a.heads, grain, [&](int64_t first, int64_t last) {
    for (int64_t index = first; index < last; ++index) attend(a, find_head(a, inputs, out, lse, index));
  });
}

}  // namespace weft::detail::cpu
