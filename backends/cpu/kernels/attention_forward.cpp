#include <weft/backends/cpu/kernels/attention_blocks.h>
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

}  // namespace

void attention_forward(const Attention& a, const AttentionInputs& inputs, float* out, float* lse) {
  if (a.batch * a.heads * a.queries == 0) return;
  if (has_few_queries(a.queries, a.keys)) {
    return attend_few_queries(a, {DType::f32, inputs.q, inputs.k, inputs.v, inputs.mask}, out, lse);
  }
  const int64_t key_heads = a.batch * a.key_heads;

  constexpr int64_t kTasksPerThread = 4;
  const int64_t wanted = thread_count() == 1 ? 1 : ceil_div(kTasksPerThread * thread_count(), key_heads);
  const int64_t parts = std::min(wanted, query_blocks_per_key_head(a));
  const int64_t tasks = key_heads * parts;
  parallel_for_ranges(
      tasks, items_per_task(tasks, work_per_key_head(a) / parts), [&](int64_t first, int64_t last) {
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
