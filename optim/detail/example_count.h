#pragma once

#include <weft/core/tensor.h>
#include <weft/distributed/group.h>

namespace weft::detail {

/// How many examples the gradients stand for as they go down a chain: on this rank, and on all together.
/// Every count is an f32 of shape [].
class ExampleCount {
 public:
  /// If `own` is undefined, the ranks have equal parts of a batch that counts as 1, and need not ask each
  /// other.
  ExampleCount(Tensor own, const distributed::Group& ranks) : own_(std::move(own)), ranks_(ranks) {}

  Tensor count(bool of_all_ranks);
  void set(bool of_all_ranks, Tensor count);
  /// This rank's part of the whole, as f64 for the sake of f64 gradients. NaN if no rank has an example.
  Tensor share();

 private:
  Tensor own_;
  Tensor total_;  // once it is known
  distributed::Group ranks_;
};

}  // namespace weft::detail
