#include <weft/core/ops/arithmetic.h>
#include <weft/core/ops/logic.h>
#include <weft/core/ops/random.h>
#include <weft/nn/checks.h>
#include <weft/nn/dropout.h>

namespace weft::nn {
namespace {

constexpr std::string_view kName = "Dropout";

}  // namespace

Dropout::Dropout(double rate, const Rngs& rngs)
    : rate(detail::require_fraction(kName, "rate", rate)), rngs(rngs.fork()) {}

Tensor Dropout::operator()(const Tensor& x) const {
  detail::require_floating(kName, "input", x);
  const double keep = 1 - detail::require_fraction(kName, "rate", rate);
  if (rate == 0 || !mode.training()) return x;

  // The stream stays on the device of the one that it was forked from, which need not be the model's.
  const Tensor kept = random::bernoulli(to(rngs(), x.device()), x.shape(), keep);
  // An infinite scale would turn the zero gradients of dropped elements into NaN.
  const double scale = keep > 0 ? 1 / keep : 0;
  return where(kept, x * scale, 0);
}

}  // namespace weft::nn
