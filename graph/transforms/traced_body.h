#pragma once

#include <weft/core/ir/graph.h>
#include <weft/graph/module/cell.h>
#include <weft/graph/transforms/body.h>

#include <functional>
#include <optional>
#include <vector>

// Tracing the function of an inner transform into a pure graph, whatever it does to variables.
namespace weft::detail {

/// A tree's leaves as they are now, in the order that a `Rebuilder` is asked for them.
struct TreeValues {
  explicit TreeValues(TreeRef tree);

  std::vector<Tensor> tensors;
  std::vector<VariableCellPtr> cells;  // null for a plain tensor
  std::vector<Mode> modes;
};

struct BodyOptions {
  std::string_view transform;
  /// The type of the stand-in for a leaf of an argument, or nothing if the function is to get the leaf
  /// itself. By default it has the leaf's type.
  std::function<std::optional<TensorType>(size_t argument, const Tensor& leaf)> stand_in_type;
  /// Adds a last argument that the function does not see: the number of its lane, which shared random streams
  /// use.
  bool has_lanes = false;
  /// Keeps even arithmetic on captured scalars inside. Done outside, it would be differentiated although the
  /// body never ran, and a zero cotangent would meet its NaN.
  bool may_not_run = false;
};

/// The graph takes the arguments' leaves, the variables that were captured, and the tensors that were.
/// It gives the result's leaves, and then a new value for each input that is a variable and was assigned.
struct TracedBody {
  struct Source {
    size_t argument;
    Tensor value;
    VariableCellPtr cell;  // null for a plain tensor
  };

  Subgraph graph;
  Device device;
  std::vector<Source> arguments;
  std::vector<VariableCellPtr> variables;
  std::vector<Tensor> captures;
  std::vector<size_t> assigned;           // positions among the inputs
  std::vector<VariableCellPtr> counters;  // of the shared random streams that lanes drew from
  BodyResult result;

  size_t result_count() const { return graph.graph().outputs.size() - assigned.size(); }
  /// `argument_values`, followed by the other inputs as they are now.
  Tensors inputs_for(TensorSpan argument_values) const;
  /// The captured variables that it assigns.
  std::vector<VariableCellPtr> assigned_variables() const;
  /// Throws in the name of `transform` if it assigns a variable that it captures and that is also among
  /// `cells`, those of the arguments: the graph has two inputs for it, and one would go stale.
  void require_no_assigned_alias(std::string_view transform, std::span<const VariableCellPtr> cells) const;
  /// Makes the assignments among the graph's `outputs`, and returns the rest. `cells` are those of the
  /// arguments.
  Tensors assign_from(Tensors outputs, std::span<const VariableCellPtr> cells = {}) const;
  /// Applies its ops again, for arguments that are plain tensors.
  Tensors run(TensorSpan argument_values) const;
  Outcome outcome(TensorSpan leaves) const;
};

TracedBody trace_body(Body body, const BodyOptions& options);

/// Whether a variable's stand-in no longer holds `initial`. Throws in the name of `transform` if its type
/// changed.
bool was_assigned(std::string_view transform, const Tensor& initial, const Tensor& current);

/// Throws in the name of `transform` if `tree`, which plays `role`, holds a variable.
void require_plain(std::string_view transform, std::string_view role, TreeRef tree);

/// Where and how `actual` first differs from `expected`, a tree of the same C++ type, if it does.
std::optional<std::string> difference_between(TreeRef expected, TreeRef actual);

}  // namespace weft::detail
