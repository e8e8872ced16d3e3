#pragma once

#include <weft/core/ir/op.h>

#include <ranges>
#include <string>
#include <vector>

namespace weft::detail {

struct Node {
  const OpDef* op = nullptr;
  SmallVector<ValueId, 4> inputs;
  ValueId first_output = 0;  // its outputs are consecutive
  int32_t output_count = 0;
  Attrs attrs;

  auto outputs() const { return std::views::iota(first_output, first_output + output_count); }
  bool operator==(const Node&) const = default;
};

/// A pure function on one device. Every value is an input or is made by one node, before any node uses it.
///
/// A graph holds no elements, not even scalars: they arrive as inputs. So equal graphs can share an
/// executable, and nothing that is done to a graph takes longer because its tensors are large.
struct Graph {
  std::vector<TensorType> values;
  std::vector<ValueId> inputs;
  std::vector<Node> nodes;
  std::vector<ValueId> outputs;

  /// A new value, which the caller goes on to list among the inputs.
  ValueId add_value(const TensorType& type);
  const Node& add_node(const OpDef& op, std::span<const ValueId> operands, const Attrs& attrs,
                       TypeSpan results);
  TensorTypes types_of(std::span<const ValueId> ids) const;

  bool operator==(const Graph&) const = default;
};

/// A graph together with the tensors that its last inputs stand for.
struct Closure {
  Graph graph;
  std::vector<Tensor> captures;
};

uint64_t hash_of(const Graph& graph);

/// One line per node, followed by each distinct subgraph.
std::string to_string(const Graph& graph);

/// Throws unless every value is defined once, before its uses, with the type that its op infers.
void verify(const Graph& graph);

/// Applies the graph's ops to `inputs`, which inside a trace copies the graph into it.
Tensors evaluate(const Graph& graph, TensorSpan inputs);

}  // namespace weft::detail
