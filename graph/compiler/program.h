#pragma once

#include <weft/core/ir/op.h>
#include <weft/graph/compiler/kernel.h>
#include <weft/graph/compiler/view.h>

#include <memory>
#include <string>
#include <vector>

namespace weft::detail {

struct Plan;

struct BufferInfo {
  enum class Role : uint8_t { input, output, temporary };

  Role role = Role::temporary;
  int32_t position = 0;  // among the graph's inputs or outputs
  int64_t bytes = 0;
};

/// One launch: a fused loop, or an op that the back end has a kernel for.
struct Step {
  /// Set for a loop. All of its views then have the loop's shape, and a reduction's repeats its elements.
  /// Steps that share one are the same step of a called body, and differ only in their buffers and offsets.
  std::shared_ptr<const Kernel> kernel;
  /// Set otherwise. The outputs are dense.
  const OpDef* op = nullptr;
  Attrs attrs;
  std::vector<View> inputs;
  std::vector<View> outputs;
  /// For control flow, one per subgraph. The step then has one more output: the arena that they run in.
  std::vector<std::shared_ptr<const Plan>> bodies;
  /// The ops that a loop was made from, to name it by.
  SmallVector<Op, 8> fused;

  /// Such a step has nothing to do if its two addresses are equal, as they often are for what a branch or a
  /// loop leaves unchanged.
  bool is_dense_copy() const;
};

/// A graph as a list of launches on buffers. Input i is buffer i. Several steps may fill parts of one buffer.
struct Program {
  std::vector<BufferInfo> buffers;
  std::vector<Step> steps;

  BufferId add_buffer(const BufferInfo& info);
  /// A dense view of a new temporary.
  View add_temporary(const TensorType& type) {
    return View::dense(add_buffer({.bytes = type.bytes()}), type);
  }
  /// Appends a loop that copies between views of one type.
  void add_copy(const View& from, const View& to);
};

/// One line per step, followed by each distinct kernel.
std::string to_string(const Program& program);

/// Throws if a view reaches outside its buffer, an input is written, or a buffer is read before any write.
void verify(const Program& program);

}  // namespace weft::detail
