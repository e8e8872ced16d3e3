#pragma once

#include <weft/core/tensor_impl.h>
#include <weft/graph/module/tree.h>

#include <string>
#include <vector>

namespace weft::detail {

/// Hears from the modules whose state no single rank has all of. Such a module looks for this visitor in its
/// walk, and tells it the same paths on every rank.
class SpreadCollector final : public Visitor {
 public:
  /// A variable that exists on one rank only.
  struct Owned {
    std::string path;
    TensorType type;
    int owner;
  };

  /// A variable of which each rank has its own value. One process would hold their sum or, if there is a
  /// `weight`, their weighted mean.
  struct Pooled {
    std::string path;
    Tensor weight;
  };

  /// How many ranks all this is spread over.
  int ranks = 1;
  std::vector<Owned> owned;
  std::vector<Pooled> pooled;
};

}  // namespace weft::detail
