#pragma once

#include <weft/backends/cuda/cudnn/graph.h>

#include <optional>

// cuDNN recognises attention by the pattern of a graph's operations, and offers its fused engines only for
// the patterns that it knows. Equivalent arithmetic in another order may get a slower engine, or none.
namespace weft::detail::cuda::cudnn {

/// What both passes have. The axes are [batch, heads, positions, width].
struct AttentionViews {
  View query, key, value, out;
  /// f32 [1, 1, 1, 1].
  View scale;
  /// Each query's logsumexp: dense f32 [batch, heads, queries, 1].
  View statistic;
  /// Added to the scores.
  std::optional<View> bias;
  /// Aligned to the last key.
  bool causal = false;
};

struct AttentionGradientViews {
  View cotangent, query, key, value;
  /// Scratch of the statistic's type.
  View row_sums;
  /// Dense f32 scratch that the query's gradient is added up in, in no fixed order. Without it the pass is
  /// deterministic.
  std::optional<View> query_sums;
};

/// Writes `out` and `statistic`.
void add_attention(OperationGraph& graph, const AttentionViews& views);

void add_attention_backward(OperationGraph& graph, const AttentionViews& views,
                            const AttentionGradientViews& gradients);

}  // namespace weft::detail::cuda::cudnn
