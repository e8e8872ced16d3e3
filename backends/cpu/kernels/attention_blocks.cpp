#include <weft/backends/cpu/kernels/attention_blocks.h>
#include <weft/backends/cpu/kernels/scratch.h>

#include <algorithm>

namespace weft::detail::cpu {
namespace {

/// The rows of one head lie far apart, and often in the same few cache sets.
MatrixView gather_rows(MatrixView matrix, int64_t rows, int64_t width, Scratch& scratch) {
  if (matrix.row_stride == width) return matrix;
  const int64_t stride = round_up(width, kLineFloats);
  float* packed = scratch.reserve(rows * stride);
  copy_block({.from = matrix, .rows = rows, .columns = width, .to = packed, .to_stride = stride});
  return {.data = packed, .row_stride = stride};
}

}  // namespace

MatrixView mask_matrix(const Attention& attention, const void* mask, int64_t batch, int64_t head) {
  const MaskStrides& strides = attention.mask;
  const DType dtype = attention.mask_kind == MaskKind::boolean ? DType::bool_ : DType::f32;
  const void* data = MatrixView{mask, strides.batch, strides.head, dtype}.from(batch, head).data;
  return {data, strides.query, strides.key, dtype};
}

int64_t query_blocks_per_key_head(const Attention& attention) {
  return attention.heads / attention.key_heads * ceil_div(attention.queries, kBlockQueries);
}

int64_t work_per_key_head(const Attention& attention) {
  constexpr int64_t kSoftmaxWork = 32;
  return attention.heads / attention.key_heads * (attention.queries + kLineFloats) *
         (attention.keys + kLineFloats) * (attention.key_width + attention.value_width + kSoftmaxWork);
}

AttentionTask::AttentionTask(const Attention& attention, const AttentionInputs& inputs, int64_t index,
                             int64_t parts)
    : attention_(attention),
      inputs_(inputs),
      batch_(index / parts / attention.key_heads),
      key_head_(index / parts % attention.key_heads),
      part_(index % parts),
      parts_(parts),
      keys_(head_matrix(inputs.k, attention.k, batch_, key_head_)),
      values_(head_matrix(inputs.v, attention.v, batch_, key_head_)) {
  if (query_blocks_per_key_head(attention) > parts) {
    thread_local Scratch key_scratch;
    thread_local Scratch value_scratch;
    keys_ = gather_rows(keys_, attention.keys, attention.key_width, key_scratch);
    values_ = gather_rows(values_, attention.keys, attention.value_width, value_scratch);
  }
  anticipate(inputs.q, attention.q, attention.queries, attention.heads, attention.key_width);
  anticipate(inputs.k, attention.k, attention.keys, attention.key_heads, attention.key_width);
  anticipate(inputs.v, attention.v, attention.keys, attention.key_heads, attention.value_width);
}

void AttentionTask::anticipate(const float* data, const HeadStrides& strides, int64_t positions,
                               int64_t heads, int64_t width) {
  // Small operands are in cache already, and long heads would not stay there.
  constexpr int64_t kCachedFloats = 64 << 10;
  constexpr int64_t kLongHeadFloats = 32 << 10;
  const Attention& a = attention_;
  const int64_t head_floats = positions * width;
  if (parts_ > 1 || a.batch * heads * head_floats <= kCachedFloats || head_floats > kLongHeadFloats) return;
  const int64_t next = batch_ * a.key_heads + key_head_ + 1;
  if (next == a.batch * a.key_heads) return;
  const MatrixView head =
      head_matrix(data, strides, next / a.key_heads, next % a.key_heads * (heads / a.key_heads));
  upcoming_.at(upcoming_count_++) = Upcoming::block(head, positions, width);
}

void AttentionTask::multiply(BlockProduct product) {
  constexpr int64_t kWorkPerByte = 32;
  if (upcoming_count_ > 0) {
    Upcoming& left = upcoming_[upcoming_count_ - 1];
    const int64_t work = product.rows * product.columns * product.depth;
    product.prefetch = true;
    product.upcoming[0] = left.take(ceil_div(work, kWorkPerByte * left.run_bytes));
    if (left.runs == 0) --upcoming_count_;
  }
  multiply_block(product);
}

// Blocks are dealt out in turn, because causal attention makes the later ones dearer.
void AttentionTask::for_each_query_block(FunctionRef<void(const QueryBlock&)> body) const {
  const int64_t group = attention_.heads / attention_.key_heads;
  for (int64_t block = part_; block < query_blocks_per_key_head(attention_); block += parts_) {
    const int64_t first = block / group * kBlockQueries;
    const int64_t count = std::min(kBlockQueries, attention_.queries - first);
    body({.head = key_head_ * group + block % group,
          .first = first,
          .count = count,
          .stride = round_up(count, kLineFloats)});
  }
}

void AttentionTask::for_each_score_block(const QueryBlock& queries,
                                         FunctionRef<void(ScoreBlock, int64_t, int64_t)> body) {
  const Attention& a = attention_;
  const int64_t stride = queries.stride;
  thread_local Scratch scratch;
  float* score_buffer = scratch.reserve((2 * kBlockKeys + a.key_width) * stride);
  float* mask_buffer = score_buffer + kBlockKeys * stride;
  float* transposed_queries = mask_buffer + kBlockKeys * stride;
  const int64_t padded = round_up(queries.count, tile_shape().lanes);
  copy_block({.from = head_matrix(inputs_.q, a.q, batch_, queries.head).from(queries.first, 0).transposed(),
              .rows = a.key_width,
              .columns = queries.count,
              .to = transposed_queries,
              .to_stride = stride,
              .scale = a.scale});

  // The last key that the block's first query sees.
  const int64_t diagonal = a.causal ? queries.first + a.keys - a.queries : a.keys;
  const auto visit = [&](int64_t key, int64_t count, int64_t skipped) {
    const ScoreBlock scores{score_buffer, count, queries.count - skipped, stride};
    if (a.mask_kind != MaskKind::none) {
      const MatrixView mask = mask_matrix(a, inputs_.mask, batch_, queries.head);
      copy_block({.from = mask.from(queries.first + skipped, key).transposed(),
                  .rows = count,
                  .columns = scores.queries,
                  .to = mask_buffer,
                  .to_stride = stride});
      if (!any_visible({mask_buffer, count, scores.queries, stride}, a.mask_kind)) return;
    }
    multiply({.rows = count,
              .columns = padded - skipped,
              .depth = a.key_width,
              .a = keys_.from(key, 0),
              .b = transposed_queries + skipped,
              .b_stride = stride,
              .c = scores.data,
              .c_stride = stride});
    if (a.mask_kind != MaskKind::none) apply_mask(scores, mask_buffer, a.mask_kind);
    if (a.causal) hide_future(scores, diagonal + skipped - key);
    body(scores, key, skipped);
  };

  // The diagonal is followed in steps: each further stretch of keys is hidden from that many more queries.
  constexpr int64_t kStep = 2 * kLineFloats;
  int64_t key = 0;
  for (int64_t skipped = 0; skipped < queries.count; skipped += kStep) {
    const int64_t end = std::min(a.keys, diagonal + std::min(skipped + kStep, queries.count));
    while (key < end) {
      const int64_t count = ceil_div(end - key, ceil_div(end - key, kBlockKeys));
      visit(key, count, skipped);
      key += count;
    }
  }
}

}  // namespace weft::detail::cpu
