#include <weft/backends/cpu/kernels/attention_blocks.h>
#include <weft/backends/cpu/kernels/scratch.h>
#include <weft/backends/cpu/threads.h>
#include <weft/core/host_memory.h>

#include <algorithm>

namespace weft::detail::cpu {
namespace {

/// The layout of one task's shares of dk and dv: a row for each key, holding both, each padded.
struct KeySums {
  int64_t value_offset;
  int64_t stride;
  int64_t size;

  explicit KeySums(const Attention& a)
      : value_offset(round_up(a.key_width, kLineFloats)),
        stride(value_offset + round_up(a.value_width, kLineFloats)),
        size(a.keys * stride) {}
};

/// Writes these queries' dq, and adds their shares of dk and dv to `key_sums`.
void differentiate_block(const Attention& a, const AttentionInputs& inputs,
                         const AttentionGradients& gradients, AttentionTask& task, const QueryBlock& queries,
                         float* key_sums) {
  const KeySums layout(a);
  const int64_t stride = queries.stride;
  const int64_t first_row = (task.batch() * a.queries + queries.first) * a.heads + queries.head;
  const float* lse = gradients.lse + (task.batch() * a.heads + queries.head) * 2 * a.queries + queries.first;
  const MatrixView q = head_matrix(inputs.q, a.q, task.batch(), queries.head).from(queries.first, 0);
  const MatrixView g =
      head_matrix(gradients.g, gradients.g_strides, task.batch(), queries.head).from(queries.first, 0);

  thread_local Scratch scratch;
  float* expected = scratch.reserve((1 + kBlockKeys + a.value_width + a.key_width + layout.stride) * stride);
  float* cotangents = expected + stride;                         // [kBlockKeys, stride]
  float* transposed_g = cotangents + kBlockKeys * stride;        // [value_width, stride]
  float* transposed_dq = transposed_g + a.value_width * stride;  // [key_width, stride]
  float* q_rows = transposed_dq + a.key_width * stride;          // [queries, q_stride]
  const int64_t q_stride = layout.value_offset;
  const int64_t g_stride = layout.stride - q_stride;
  float* g_rows = q_rows + stride * q_stride;  // [queries, g_stride]
  copy_block({.from = q,
              .rows = queries.count,
              .columns = a.key_width,
              .to = q_rows,
              .to_stride = q_stride,
              .scale = a.scale});
  copy_block(
      {.from = g, .rows = queries.count, .columns = a.value_width, .to = g_rows, .to_stride = g_stride});
  copy_block({.from = MatrixView{g_rows, g_stride}.transposed(),
              .rows = a.value_width,
              .columns = queries.count,
              .to = transposed_g,
              .to_stride = stride});
  expected_cotangents(g_rows, g_stride, gradients.out + first_row * a.value_width, a.heads * a.value_width,
                      queries.count, a.value_width, expected);
  std::fill_n(transposed_dq, a.key_width * stride, 0.0F);

  task.for_each_score_block(queries, [&](ScoreBlock scores, int64_t first_key, int64_t skipped) {
    const auto add = [&](BlockProduct product) {
      product.addend = product.c;
      product.addend_stride = product.c_stride;
      task.multiply(product);
    };
    float* dk = key_sums + first_key * layout.stride;
    task.multiply({.rows = scores.keys,
                   .columns = scores.queries,
                   .depth = a.value_width,
                   .a = task.values().from(first_key, 0),
                   .b = transposed_g + skipped,
                   .b_stride = stride,
                   .c = cotangents,
                   .c_stride = stride});
    differentiate_scores(scores, cotangents, lse + skipped, lse + a.queries + skipped, expected + skipped);
    add({.rows = scores.keys,
         .columns = a.value_width,
         .depth = scores.queries,
         .a = {scores.data, stride},
         .b = g_rows + skipped * g_stride,
         .b_stride = g_stride,
         .c = dk + layout.value_offset,
         .c_stride = layout.stride});
    add({.rows = scores.keys,
         .columns = a.key_width,
         .depth = scores.queries,
         .a = {cotangents, stride},
         .b = q_rows + skipped * q_stride,
         .b_stride = q_stride,
         .c = dk,
         .c_stride = layout.stride});
    add({.rows = a.key_width,
         .columns = scores.queries,
         .depth = scores.keys,
         .a = task.keys().from(first_key, 0).transposed(),
         .b = cotangents,
         .b_stride = stride,
         .c = transposed_dq + skipped,
         .c_stride = stride});
  });
  copy_block({.from = MatrixView{transposed_dq, stride}.transposed(),
              .rows = queries.count,
              .columns = a.key_width,
              .to = gradients.dq + first_row * a.key_width,
              .to_stride = a.heads * a.key_width,
              .pad = false,
              .scale = a.scale});
}

/// Writes dk and dv for the keys [first, last) of the key head that `index` counts through the batch.
void write_key_gradients(const Attention& a, const AttentionGradients& gradients, int64_t index,
                         const float* key_sums, int64_t first, int64_t last) {
  const KeySums layout(a);
  const int64_t first_row = (index / a.key_heads * a.keys + first) * a.key_heads + index % a.key_heads;
  const auto write = [&](int64_t offset, int64_t width, float* to) {
    copy_block({.from = MatrixView{key_sums, layout.stride}.from(first, offset),
                .rows = last - first,
                .columns = width,
                .to = to + first_row * width,
                .to_stride = a.key_heads * width,
                .pad = false});
  };
  write(0, a.key_width, gradients.dk);
  write(layout.value_offset, a.value_width, gradients.dv);
}

/// Few key heads cannot occupy every thread, so their queries are dealt into parts, each with its own
/// sums. The number of parts changes the rounding, and therefore depends on the shape alone.
int64_t choose_parts(const Attention& a) {
  constexpr int64_t kWantedTasks = 8;
  constexpr int64_t kFewestBlocks = 2;
  const int64_t most = std::max<int64_t>(query_blocks_per_key_head(a) / kFewestBlocks, 1);
  return std::min(ceil_div(kWantedTasks, a.batch * a.key_heads), most);
}

}  // namespace

void attention_backward(const Attention& a, const AttentionInputs& inputs,
                        const AttentionGradients& gradients) {
  const int64_t key_heads = a.batch * a.key_heads;
  if (key_heads == 0) return;
  const KeySums layout(a);
  const int64_t parts = choose_parts(a);
  const auto run_task = [&](int64_t index, float* key_sums) {
    AttentionTask task(a, inputs, index, parts);
    task.anticipate(gradients.g, gradients.g_strides, a.queries, a.heads, a.value_width);
    task.anticipate(gradients.out, a.queries, a.heads, a.value_width);
    task.anticipate(gradients.dq, a.queries, a.heads, a.key_width);
    task.anticipate(gradients.dk, a.keys, a.key_heads, a.key_width);
    task.anticipate(gradients.dv, a.keys, a.key_heads, a.value_width);
    std::fill_n(key_sums, layout.size, 0.0F);
    task.for_each_query_block([&](const QueryBlock& queries) {
      differentiate_block(a, inputs, gradients, task, queries, key_sums);
    });
  };

  if (parts == 1) {
    const int64_t work = work_per_key_head(a) * 5 / 2;  // five products where the forward pass has two
    parallel_for_ranges(key_heads, items_per_task(key_heads, work), [&](int64_t first, int64_t last) {
      thread_local Scratch scratch;
      float* key_sums = scratch.reserve(layout.size);
      for (int64_t index = first; index < last; ++index) {
        run_task(index, key_sums);
        write_key_gradients(a, gradients, index, key_sums, 0, a.keys);
      }
    });
    return;
  }

  const HostBlock block(key_heads * parts * layout.size * size_of(DType::f32));
  auto* all_sums = block.data<float>();  // [key_heads, parts, layout.size]
  parallel_for(key_heads * parts, [&](int64_t index) { run_task(index, all_sums + index * layout.size); });
  parallel_for_ranges(a.keys, kBlockKeys, [&](int64_t first, int64_t last) {
    for (int64_t index = 0; index < key_heads; ++index) {
      float* key_sums = all_sums + index * parts * layout.size;
      float* rows = key_sums + first * layout.stride;
      sum_rows(rows, parts, layout.size, (last - first) * layout.stride, rows);
      write_key_gradients(a, gradients, index, key_sums, first, last);
    }
  });
}

}  // namespace weft::detail::cpu
