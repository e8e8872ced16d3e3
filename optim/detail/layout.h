#pragma once

#include <weft/core/tensor_impl.h>
#include <weft/graph/module/leaves.h>
#include <weft/optim/detail/link.h>

#include <memory>
#include <span>
#include <string>
#include <vector>

namespace weft::detail {

/// Which parameters an optimizer trains, which links apply to each, and whose each slot is. Copies of an
/// optimizer share it.
struct OptimizerLayout {
  struct SlotRange {
    size_t first = 0;
    size_t count = 0;
  };

  /// A per-tensor link, as it applies to one parameter.
  struct Stage {
    size_t link;
    SlotRange slots;  // empty if another rank has them
    /// Whether it has slots, and only the parameter's owner keeps them.
    bool is_sharded = false;
  };

  struct Parameter {
    std::string path;
    TensorType type;
    int owner = 0;
    std::vector<Stage> stages;
  };

  /// A whole-tree link that applies to at least one parameter.
  struct TreeStage {
    size_t link;
    std::vector<size_t> parameters;
    SlotRange slots;
    std::shared_ptr<const void> structure;
    /// Whether all its gradients have been averaged over the ranks.
    bool is_averaged = false;
  };

  struct Slot {
    size_t link;
    std::string name;  // as its rule knows it
    std::string path;  // in the optimizer
  };

  struct ShardedSlot {
    std::string path;
    TensorType type;
    int owner;
  };

  int64_t id = 0;  // stands for all the rest in a compiled function's key
  std::vector<Parameter> parameters;
  std::vector<TreeStage> tree_stages;
  std::vector<Slot> slots;  // this rank's

  distributed::Group ranks;
  std::vector<ShardedSlot> sharded_slots;  // every rank's
};

struct NewLayout {
  OptimizerLayout layout;
  std::vector<Tensor> slot_values;
};

/// Runs every rule's `init` on those of the `trained` leaves of `model` that it applies to.
NewLayout lay_out(std::span<const Link> links, TreeRef model, std::span<const Leaf> trained);

/// In the dtype that rules compute in.
Tensor widened(const Tensor& x);

}  // namespace weft::detail
