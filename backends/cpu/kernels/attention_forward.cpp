#include <weft/backends/cpu/kernels/attention_blocks.h>
#include <weft/backends/cpu/kernels/matrix_product.h>
#include <weft/backends/cpu/kernels/scratch.h>
#include <weft/backends/cpu/threads.h>

#include <algorithm>
#include <limits>

namespace weft::detail::cpu {
namespace {

constexpr float kHidden = -std::numeric_limits<float>::infinity();

/// Where the results of one head's queries go, from `first` on.
struct Results {
  float* out;
  int64_t out_stride;
  float* largest;
  float* log_total;

  Results(const Attention& a, float* all_out, float* all_lse, int64_t batch, int64_t head, int64_t first)
      : out(all_out + ((batch * a.queries + first) * a.heads + head) * a.value_width),
        out_stride(a.heads * a.value_width),
        largest(all_lse + (batch * a.heads + head) * 2 * a.queries + first),
        log_total(largest + a.queries) {}
};

void attend_block(const Attention& a, AttentionTask& task, const QueryBlock& queries,
                  const Results& results) {
  const int64_t stride = queries.stride;
  thread_local Scratch scratch;
  float* largest = scratch.reserve((2 + a.value_width) * stride);
  float* total = largest + stride;
  float* sums = total + stride;  // [value_width, stride]
  std::fill_n(largest, stride, kHidden);
  std::fill_n(total, (1 + a.value_width) * stride, 0.0F);
  const auto softmax_from = [&](int64_t query) {
    return RunningSoftmax{
        largest + query, total + query, {sums + query, a.value_width, queries.count - query, stride}};
  };

  task.for_each_score_block(queries, [&](ScoreBlock scores, int64_t first_key, int64_t skipped) {
    absorb_scores(scores, softmax_from(skipped));
    task.multiply({.rows = a.value_width,
                   .columns = scores.queries,
                   .depth = scores.keys,
                   .a = task.values().from(first_key, 0).transposed(),
                   .b = scores.data,
                   .b_stride = stride,
                   .c = sums + skipped,
                   .c_stride = stride,
                   .addend = sums + skipped,
                   .addend_stride = stride});
  });
  finish_softmax(softmax_from(0), results.largest, results.log_total);
  copy_block({.from = MatrixView{sums, stride}.transposed(),
              .rows = queries.count,
              .columns = a.value_width,
              .to = results.out,
              .to_stride = results.out_stride,
              .pad = false});
}

/// A few queries cannot fill a vector, so their scores lie along the keys instead, whole rows at once.
void attend_few(const Attention& a, const AttentionInputs& inputs, int64_t batch, int64_t head,
                const Results& results) {
  const int64_t key_head = head / (a.heads / a.key_heads);
  const int64_t stride = round_up(a.keys, kLineFloats);
  const int64_t query_stride = round_up(a.key_width, kLineFloats);
  thread_local Scratch scratch;
  float* mask_row = scratch.reserve(stride + a.queries * (stride + query_stride));
  float* scores = mask_row + stride;
  float* queries = scores + a.queries * stride;
  copy_block({.from = head_matrix(inputs.q, a.q, batch, head),
              .rows = a.queries,
              .columns = a.key_width,
              .to = queries,
              .to_stride = query_stride,
              .scale = a.scale});
  multiply_by_few_rows({.m = a.queries,
                        .n = a.keys,
                        .k = a.key_width,
                        .a = {queries, query_stride},
                        .b = head_matrix(inputs.k, a.k, batch, key_head).transposed(),
                        .c = scores,
                        .c_stride = stride});

  for (int64_t query = 0; query < a.queries; ++query) {
    float* row = scores + query * stride;
    if (a.mask_kind != MaskKind::none) {
      copy_block({.from = mask_matrix(a, inputs.mask, batch, head).from(query, 0),
                  .rows = 1,
                  .columns = a.keys,
                  .to = mask_row});
      apply_mask({row, 1, a.keys, stride}, mask_row, a.mask_kind);
    }
    if (a.causal)
      std::fill(row + std::max<int64_t>(query + 1 + a.keys - a.queries, 0), row + a.keys, kHidden);
    normalize_scores(row, a.keys, results.largest[query], results.log_total[query]);
  }

  multiply_by_tiles({.m = a.queries,
                     .n = a.value_width,
                     .k = a.keys,
                     .a = {scores, stride},
                     .b = head_matrix(inputs.v, a.v, batch, key_head),
                     .c = results.out,
                     .c_stride = results.out_stride},
                    {.rows = a.queries, .depth = kBlockKeys, .columns = a.value_width, .streams_b = true});
  for (int64_t query = 0; query < a.queries; ++query) {
    // Weights of 0 do not cancel values that are not finite.
    if (results.log_total[query] == kHidden)
      std::fill_n(results.out + query * results.out_stride, a.value_width, 0.0F);
  }
}

}  // namespace

void attention_forward(const Attention& a, const AttentionInputs& inputs, float* out, float* lse) {
  if (a.batch * a.heads * a.queries == 0) return;
  const int64_t key_heads = a.batch * a.key_heads;
  const int64_t work = work_per_key_head(a);

  if (a.queries <= kFewRows && a.keys > 0) {
    parallel_for_ranges(a.batch * a.heads, ceil_div(kTaskWork * a.heads, work * a.key_heads),
                        [&](int64_t first, int64_t last) {
                          for (int64_t index = first; index < last; ++index) {
                            const int64_t batch = index / a.heads;
                            const int64_t head = index % a.heads;
                            attend_few(a, inputs, batch, head, {a, out, lse, batch, head, 0});
                          }
                        });
    return;
  }

  constexpr int64_t kTasksPerThread = 4;
  const int64_t wanted = thread_count() == 1 ? 1 : ceil_div(kTasksPerThread * thread_count(), key_heads);
  const int64_t parts = std::min(wanted, query_blocks_per_key_head(a));
  parallel_for_ranges(key_heads * parts, ceil_div(kTaskWork * parts, work), [&](int64_t first, int64_t last) {
    for (int64_t index = first; index < last; ++index) {
      AttentionTask task(a, inputs, index, parts);
      task.anticipate(out, a.queries, a.heads, a.value_width);
      task.for_each_query_block([&](const QueryBlock& queries) {
        attend_block(a, task, queries, {a, out, lse, task.batch(), queries.head, queries.first});
      });
    }
  });
}

}  // namespace weft::detail::cpu
