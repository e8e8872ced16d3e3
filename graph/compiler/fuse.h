#pragma once

#include <weft/core/function_ref.h>
#include <weft/core/ir/graph.h>
#include <weft/graph/compiler/program.h>

namespace weft::detail {

struct FuseOptions {
  /// Whether the back end's kernel for `op` can read input `position` with these strides. If not, it gets a
  /// dense copy.
  FunctionRef<bool(const OpDef& op, size_t position, const View& view)> accepts;
  /// False gives each elementwise op a loop of its own.
  bool merge_loops = true;
  /// The scratch memory that the back end's kernel for a step needs. If there is any, it is one more output
  /// of the step, so that it is planned with the rest.
  int64_t (*workspace_bytes)(const Step& step) = nullptr;
};

/// Turns a lowered graph into launches. Views become strides; connected elementwise ops of one shape become
/// one loop, which a reduction or a copy may end; and each subgraph is fused once, however often it is
/// called.
Program fuse(const Graph& graph, const FuseOptions& options);

}  // namespace weft::detail
