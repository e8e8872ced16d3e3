#pragma once

#include <weft/backends/cuda/cudnn/graph.h>

#include <limits>
#include <optional>

namespace weft::detail::cuda::cudnn {

/// Which engines may run a graph. Those that narrow their inputs or their sums never may.
struct EngineRules {
  /// On f32, tensor cores mean TF32.
  bool allows_tensor_cores = true;
  bool deterministic = false;
  int64_t workspace_bytes = std::numeric_limits<int64_t>::max();
  /// Only those that the heuristics recommend and that need no compiling: for a graph that can be done
  /// without.
  bool only_first_rate = false;
  /// Gives up if the best engine needs too much workspace, instead of going on to the next.
  bool only_the_best = false;
  /// Times the engines instead of taking the first.
  bool tune = false;
};

/// A launch that takes the addresses of `graph.operands()`, or nothing if no engine meets the rules. Each GPU
/// remembers its latest choices, and those that took timing or compiling are also saved for later processes.
std::optional<Launch> prepare_graph(const OperationGraph& graph, const EngineRules& rules);

}  // namespace weft::detail::cuda::cudnn
