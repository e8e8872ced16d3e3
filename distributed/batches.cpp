#include <weft/core/checks.h>
#include <weft/core/ops.h>
#include <weft/distributed/batches.h>
#include <weft/distributed/collectives.h>
#include <weft/graph/module/leaves.h>
#include <weft/graph/module/tally.h>

#include <algorithm>

namespace weft {

int64_t detail::start_of_part(int64_t count, int64_t parts, int64_t index) {
  return index * (count / parts) + std::min(index, count % parts);
}

void detail::sum_tallies(TreeRef tree, const distributed::Group& group) {
  bool has_tally = false;
  for (const Leaf& leaf : leaves_of(tree)) {
    if (!leaf.is_chosen_by(of<Tally>)) continue;
    leaf.variable()->assign(distributed::all_reduce(leaf.value(), group));
    has_tally = true;
  }
  if (!has_tally) fail("pooled: there is nothing to sum; pass a metric, whose totals are of the kind Tally");
}

namespace distributed {

Tensor own_rows(const Tensor& batch, const Group& group) {
  detail::require_defined("own_rows", "the batch", batch);
  if (batch.rank() == 0) fail("own_rows: the batch has shape [], but needs a first axis to cut");
  if (group.size() == 1) return batch;
  const auto start_of = [&](int rank) { return detail::start_of_part(batch.shape(0), group.size(), rank); };
  return slice(batch, 0, {start_of(group.rank()), start_of(group.rank() + 1)});
}

Tensor weighted_mean(const Tensor& x, const Tensor& weight, const Group& group) {
  detail::require_defined("weighted_mean", "the input", x);
  detail::require_defined("weighted_mean", "the weight", weight);
  if (!is_floating(x.dtype())) fail("weighted_mean: the input is ", x.dtype(), "; cast it to a float");
  if (weight.rank() != 0)
    fail("weighted_mean: the weight has shape ", weight.shape(), ", but must be one number, of shape []");
  if (group.size() == 1) return x;

  const DType dtype = promote(x.dtype(), DType::f32);
  const Tensor own = maximum(cast(stop_gradient(weight), dtype), 0);
  const Tensor counts = own > 0;
  const Tensor share = where(counts, own / all_reduce(own, group), 0);
  return cast(all_reduce(where(counts, share * cast(x, dtype), 0), group), x.dtype());
}

Tensor weighted_mean(const Tensor& x, double weight, const Group& group) {
  detail::require_defined("weighted_mean", "the input", x);
  detail::require_nonnegative("weighted_mean", "the weight", weight);
  const DeviceScope scope(x.device());
  return weighted_mean(x, full({}, weight, promote(x.dtype(), DType::f32)), group);
}

}  // namespace distributed
}  // namespace weft
