#pragma once

#include <weft/graph/transforms/staging.h>

#include <optional>
#include <string_view>
#include <vector>

namespace weft::detail {

/// Runs traces on real tensors. It keeps its memory between calls, so each thread has one.
class Replayer {
 public:
  /// Takes hold of the cells that `bindings` captured. If the trace does not fit them any more, says why.
  std::optional<std::string_view> bind(const Bindings& bindings, const SignatureReader& arguments);

  /// Runs the trace that was last bound, writes its variables, and hands its results to `deliver`.
  void run(const Bindings& bindings, const SignatureReader& arguments, const Executable& executable,
           void* arena, FunctionRef<void(const void* traced_result, Rebuilder&)> deliver);

  /// Lets go of every cell and tensor.
  void release();

 private:
  void place_inputs(const Bindings& bindings, const SignatureReader& arguments);
  void place_outputs(const Bindings& bindings);

  std::vector<VariableCellPtr> captured_;  // those with an input of their own
  std::vector<ModeCellPtr> modes_;
  std::vector<VariableCell*> cells_;  // by input
  std::vector<void*> addresses_;
  std::vector<Tensor> outputs_;  // undefined where a variable is overwritten in place
};

}  // namespace weft::detail
