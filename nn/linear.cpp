#include <weft/core/ops/matmul.h>
#include <weft/nn/detail/checks.h>
#include <weft/nn/detail/params.h>
#include <weft/nn/linear.h>

#include <cmath>

namespace weft::nn {
namespace {

constexpr std::string_view kName = "Linear";

Initializer or_default(const Initializer& chosen, int64_t in_features) {
  if (chosen) return chosen;
  const double bound = 1 / std::sqrt(static_cast<double>(in_features));
  return init::uniform(-bound, bound);
}

Param make_weight(int64_t in_features, int64_t out_features, const Rngs& rngs, const LinearOptions& options) {
  detail::require_size(kName, "in_features", in_features);
  detail::require_size(kName, "out_features", out_features);
  return detail::make_param(kName, or_default(options.weight_init, in_features), rngs(),
                            {out_features, in_features}, options.dtype);
}

}  // namespace

Linear::Linear(int64_t in_features, int64_t out_features, const Rngs& rngs, const LinearOptions& options)
    : weight(make_weight(in_features, out_features, rngs, options)) {
  if (options.bias) {
    bias = detail::make_param(kName, or_default(options.bias_init, in_features), rngs(), {out_features},
                              options.dtype);
  }
}

Tensor Linear::operator()(const Tensor& x) const {
  const Tensor matrix = weight.value();
  detail::require_fits_weight(kName, "input", x, matrix);
  return linear(x, matrix, detail::value_if_any(bias));
}

}  // namespace weft::nn
