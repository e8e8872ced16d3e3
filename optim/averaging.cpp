#include <weft/core/ops.h>
#include <weft/optim/averaging.h>

namespace weft::optim {
namespace {

struct Average {
  Hyper average_decay;
  int64_t start;

  static Tensor init(const Tensor& param) { return param; }

  Tensor update(const Tensor& change, Tensor& average, const Step& step) const {
    const Tensor terms = cast(maximum(step.count + 1 - start, 1), change.dtype());
    const Tensor share = maximum(average_decay.complement_at(step.count, change.dtype()), 1 / terms);
    average += share * (step.param + change - average);
    return change;
  }
};

}  // namespace

Transformation average_weights(const WeightAveragingOptions& options) {
  if (options.start < 0) fail("average_weights: start is ", options.start, ", but must be 0 or more");
  const Average rule{options.decay.within(Hyper::Range::fraction, "average_weights", "decay"), options.start};
  detail::Link link = detail::links_of(per_tensor(rule)).front();
  link.keeps_weights = true;
  return detail::chain_of({link});
}

State averaged_weights(const Optimizer& optimizer) { return optimizer.slots("average"); }

}  // namespace weft::optim

weft::State weft::detail::averages_like(const State& params, const Optimizer& optimizer) {
  State averages;
  for (const auto& [path, average] : optim::averaged_weights(optimizer))
    averages.set(path, cast(average, params.at(path).dtype()));
  return averages;
}
