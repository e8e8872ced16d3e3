#pragma once

#include <weft/core/ir/graph.h>

#include <memory>
#include <vector>

namespace weft::detail {

/// What to differentiate a subgraph for.
struct LinearizeRequest {
  Subgraph body;
  Device device;
  std::vector<bool> wanted;         // by input
  std::vector<bool> has_cotangent;  // by output
  /// How many of the first inputs and outputs are a loop's carries, which the backward pass cannot reach
  /// again.
  size_t carries = 0;
  /// Whether the backward graph runs the body again, and so needs no residuals.
  bool recompute = false;

  bool operator==(const LinearizeRequest&) const = default;
};

/// A subgraph's forward and backward passes.
struct Linearized {
  /// The body, extended with the outputs that the backward pass needs.
  Subgraph forward;
  /// Which of those outputs that is.
  std::vector<size_t> residuals;
  /// From (the inputs that are not carries, residuals, the cotangents that there are, captures) to those
  /// wanted.
  Subgraph backward;
  std::vector<Tensor> captures;
};

/// Recent results are remembered, so a body that is called many times is differentiated once.
std::shared_ptr<const Linearized> linearize(LinearizeRequest request);

}  // namespace weft::detail
