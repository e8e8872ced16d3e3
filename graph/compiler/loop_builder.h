#pragma once

#include <weft/core/ir/graph.h>
#include <weft/graph/compiler/kernel_builder.h>
#include <weft/graph/compiler/program.h>

#include <vector>

namespace weft::detail {

/// Turns elementwise nodes of one shape into a loop.
class LoopBuilder {
 public:
  LoopBuilder(const Graph& graph, const Shape& shape) : graph_(graph), shape_(shape) {}

  bool has(ValueId value) const;
  /// Reads `value` from memory, broadcast to the loop's shape.
  void load(ValueId value, const View& view);
  /// The node's inputs must have been loaded or computed.
  void compute(const Node& node);
  /// `destination` is broadcast to the loop's shape, as the last store of a reduction needs.
  void store(ValueId value, const View& destination);

  Step finish(std::optional<Reduction> reduction);

 private:
  Expr expr_of(ValueId value) const;

  const Graph& graph_;
  Shape shape_;
  KernelBuilder builder_;
  std::vector<std::pair<ValueId, Expr>> values_;  // a loop has few enough to search
  Step step_;
};

/// The loop that gives every element of `destination` the result of `reduction` over nothing.
Step fill_with_identity(Reduction reduction, const View& destination);

}  // namespace weft::detail
