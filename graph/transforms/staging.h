#pragma once

#include <weft/core/backend.h>
#include <weft/graph/transforms/jit.h>
#include <weft/graph/transforms/signature.h>

#include <memory>
#include <optional>
#include <vector>

// Tracing a function with state into a pure graph.
namespace weft::detail {

/// A cell that the function reached other than through its arguments.
template <class CellType>
struct Captured {
  std::weak_ptr<CellType> cell;
  uint64_t generation = 0;

  /// The cell, unless the function might by now reach another.
  std::shared_ptr<CellType> lock() const {
    auto locked = cell.lock();
    return locked && locked->generation.load(std::memory_order_relaxed) == generation ? locked : nullptr;
  }
};

struct CapturedVariable : Captured<VariableCell> {
  TensorType type;
  /// Which of the arguments' inputs it also is, if any; otherwise it has an input of its own.
  std::optional<int32_t> argument;
};

struct CapturedMode : Captured<ModeCell> {
  Mode before = Mode::train;
  Mode after = Mode::train;
  /// Which of the arguments' flags it also is, if any; its changes are then recorded as that one's.
  std::optional<int32_t> argument;
};

/// How one trace of a function connects to the world.
///
/// The graph's inputs are the arguments' leaves, the captured variables that are not among those, and then
/// `constants`. Its outputs are the result's leaves, and then a new value for each donation.
struct Bindings {
  Device device = Device::cpu();
  std::vector<CapturedVariable> variables;
  std::vector<CapturedMode> modes;
  std::vector<Tensor> constants;

  TracedResult result;
  std::vector<TensorType> result_types;
  std::vector<Donation> donations;
  /// The arguments' mode flags that the function changed, by position.
  std::vector<std::pair<size_t, Mode>> mode_changes;
};

struct StagedFunction {
  Graph graph;
  Bindings bindings;
};

/// Runs the function on stand-ins for `arguments`, which have just been read. No variable changes.
StagedFunction stage(const JitCall& call, const SignatureReader& arguments, const JitOptions& options);

}  // namespace weft::detail
