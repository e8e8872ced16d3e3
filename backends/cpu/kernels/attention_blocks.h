#pragma once

#include <weft/backends/cpu/kernels/attention.h>
#include <weft/backends/cpu/kernels/blocks.h>
#include <weft/backends/cpu/kernels/score_blocks.h>
#include <weft/core/function_ref.h>

#include <array>
#include <cstdint>

// How both passes of attention walk their blocks, after Dao, "FlashAttention-2" (arXiv 2307.08691).
namespace weft::detail::cpu {

inline constexpr int64_t kBlockQueries = 64;
inline constexpr int64_t kBlockKeys = 96;

/// The [position, feature] matrix of one head.
inline MatrixView head_matrix(const float* data, const HeadStrides& strides, int64_t batch, int64_t head) {
  return {.data = data + batch * strides.batch + head * strides.head, .row_stride = strides.position};
}

/// The [query, key] matrix of one head's mask.
MatrixView mask_matrix(const Attention& attention, const void* mask, int64_t batch, int64_t head);

/// How many blocks of queries read each key head.
int64_t query_blocks_per_key_head(const Attention& attention);

/// Roughly the multiply-adds of the forward pass for one key head, overheads included.
int64_t work_per_key_head(const Attention& attention);

struct QueryBlock {
  int64_t head = 0;
  int64_t first = 0;
  int64_t count = 0;
  int64_t stride = 0;  ///< Of the arrays that have a column for each of these queries.
};

/// One of the `parts` that the queries of a key head are dealt into, to be run on one thread.
class AttentionTask {
 public:
  /// `index` counts through [batch, key_heads, parts].
  AttentionTask(const Attention& attention, const AttentionInputs& inputs, int64_t index, int64_t parts);

  int64_t batch() const { return batch_; }
  const MatrixView& keys() const { return keys_; }
  const MatrixView& values() const { return values_; }

  /// Has `multiply` fetch the next task's part of an operand, which this thread will probably need next.
  /// A head's rows are short and far apart, so the hardware does not see them coming.
  void anticipate(const float* data, const HeadStrides& strides, int64_t positions, int64_t heads,
                  int64_t width);
  void anticipate(const float* dense, int64_t positions, int64_t heads, int64_t width) {
    anticipate(dense, {positions * heads * width, heads * width, width}, positions, heads, width);
  }

  /// `multiply_block`, with a share of that fetching.
  void multiply(BlockProduct product);

  void for_each_query_block(FunctionRef<void(const QueryBlock&)> body) const;

  /// Passes `body` the scaled and masked scores of each block of keys that some of `queries` can see.
  /// A block leaves out the first `skipped` queries, a whole number of vectors, which see none of its keys.
  void for_each_score_block(const QueryBlock& queries,
                            FunctionRef<void(ScoreBlock scores, int64_t first_key, int64_t skipped)> body);

 private:
  const Attention& attention_;
  const AttentionInputs& inputs_;
  int64_t batch_;
  int64_t key_head_;
  int64_t part_;
  int64_t parts_;
  MatrixView keys_;
  MatrixView values_;
  std::array<Upcoming, 8> upcoming_;
  size_t upcoming_count_ = 0;
};

}  // namespace weft::detail::cpu
