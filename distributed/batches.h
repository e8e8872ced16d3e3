#pragma once

#include <weft/core/tensor.h>
#include <weft/distributed/group.h>
#include <weft/graph/module/split.h>

#include <cstdint>

// Dividing a batch among the ranks, and putting together what they find.
namespace weft {
namespace detail {

/// Where part `index` starts if `count` things make `parts` parts, of which the first few may have one more.
int64_t start_of_part(int64_t count, int64_t parts, int64_t index);

void sum_tallies(TreeRef tree, const distributed::Group& group);

}  // namespace detail

namespace distributed {

/// This rank's part of a batch that all ranks have, cut along axis 0 as a loader would cut it. It has no rows
/// if there are too few to go round.
[[nodiscard]] Tensor own_rows(const Tensor& batch, const Group& group);

/// The mean of the ranks' `x`, a float, with this rank's counted `weight` times. For the mean loss of
/// `weight` examples, that is the loss of the whole batch. A rank of weight 0 is left out even if its `x` is
/// NaN, and the mean of none is 0. In a group of one it is `x`. `weight` has shape [], and gets no gradient.
[[nodiscard]] Tensor weighted_mean(const Tensor& x, const Tensor& weight, const Group& group);
[[nodiscard]] Tensor weighted_mean(const Tensor& x, double weight, const Group& group);

/// A copy of a metric, or of a struct of them, that has counted what all the ranks' have: each `Tally` in it
/// is summed. Every rank calls it, as in `pooled(accuracy, group).value()`.
template <class Metric>
[[nodiscard]] Metric pooled(const Metric& metric, const Group& group) {
  Metric copy = clone(metric);
  detail::sum_tallies(detail::tree_ref(copy), group);
  return copy;
}

}  // namespace distributed
}  // namespace weft
