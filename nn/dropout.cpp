#include <weft/core/ops/arithmetic.h>
#include <weft/core/ops/logic.h>
#include <weft/core/ops/random.h>
#include <weft/distributed/group.h>
#include <weft/nn/detail/checks.h>
#include <weft/nn/dropout.h>

namespace weft::nn {
namespace {

constexpr std::string_view kName = "Dropout";

/// The rank goes into each key and not into the stream, which thus stays the same on all ranks: neither a
/// broadcast nor a checkpoint from another number of them can make two draw alike.
Tensor for_this_rank(const Tensor& key) {
  const int rank = distributed::world().rank();
  return rank == 0 ? key : random::fold_in(key, static_cast<uint32_t>(rank));
}

}  // namespace

Dropout::Dropout(double rate, const Rngs& rngs)
    : rate(detail::require_fraction(kName, "rate", rate)), rngs(rngs.fork()) {}

Tensor Dropout::operator()(const Tensor& x) const {
  detail::require_floating(kName, "input", x);
  const double keep = 1 - detail::require_fraction(kName, "rate", rate);
  if (rate == 0 || !mode.training()) return x;

  // The stream stays on the device of the one that it was forked from, which need not be the model's.
  const Tensor kept = random::bernoulli(to(for_this_rank(rngs()), x.device()), x.shape(), keep);
  // An infinite scale would turn the zero gradients of dropped elements into NaN.
  const double scale = keep > 0 ? 1 / keep : 0;
  return where(kept, x * scale, 0);
}

}  // namespace weft::nn
