#pragma once

#include <weft/graph/module/leaves.h>
#include <weft/graph/transforms/tape.h>

#include <vector>

// Putting a model or an argument on a tape. Both throw in the name of `transform` if there is nothing to
// watch.
namespace weft::detail {

class WatchedModel {
 public:
  /// Calls `run`, during which the chosen parameters read as tensors that `tape` watches.
  WatchedModel(std::string_view transform, Tape& tape, TreeRef model, const Filter& filter,
               FunctionRef<void()> run);

  std::vector<std::string> paths() const;
  /// What `Tape::backward` gave, by path, with zeros for the undefined ones.
  State by_path(const std::vector<Tensor>& gradients) const;

 private:
  std::vector<Leaf> leaves_;  // only their paths may be used, since the model may have moved
  std::vector<Tensor> stand_ins_;
};

/// A stand-in for each of `tensors_of(argument)`.
std::vector<Tensor> watch_argument(std::string_view transform, Tape& tape, TreeRef argument);

/// `tensors`, with zeros like the same entry of `likes` for each undefined one.
std::vector<Tensor> or_zeros(std::vector<Tensor> tensors, TensorSpan likes);

}  // namespace weft::detail
