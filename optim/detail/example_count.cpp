#include <weft/core/ops.h>
#include <weft/distributed/collectives.h>
#include <weft/optim/detail/example_count.h>

namespace weft::detail {

Tensor ExampleCount::count(bool of_all_ranks) {
  if (!of_all_ranks || ranks_.size() == 1) return own_.defined() ? own_ : full({}, 1.0 / ranks_.size());
  if (!total_.defined())
    total_ = own_.defined() ? distributed::all_reduce(maximum(own_, 0), ranks_) : ones({});
  return total_;
}

void ExampleCount::set(bool of_all_ranks, Tensor count) {
  total_ = {};
  (of_all_ranks && ranks_.size() > 1 ? total_ : own_) = std::move(count);
}

Tensor ExampleCount::share() {
  if (!own_.defined()) return full({}, 1.0 / ranks_.size(), DType::f64);
  return cast(own_, DType::f64) / cast(count(true), DType::f64);
}

}  // namespace weft::detail
