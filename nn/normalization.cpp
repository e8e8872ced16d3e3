#include <weft/core/ops/normalization.h>
#include <weft/nn/detail/checks.h>
#include <weft/nn/detail/params.h>
#include <weft/nn/normalization.h>

#include <cmath>

namespace weft::nn {
namespace {

constexpr std::string_view kLayerNorm = "LayerNorm";
constexpr std::string_view kRMSNorm = "RMSNorm";

void check_eps(std::string_view layer, double eps) {
  if (!std::isfinite(eps) || eps < 0) {
    fail(layer, ": eps is ", eps, "; it must be a finite number, 0 or more, such as 1e-5");
  }
}

Param filled_param(std::string_view layer, double value, int64_t width, DType dtype) {
  return detail::make_param(layer, init::constant(value), /*key=*/{}, {width}, dtype);
}

}  // namespace

LayerNorm::LayerNorm(int64_t width, const LayerNormOptions& options)
    : width(detail::require_size(kLayerNorm, "width", width)), eps(options.eps) {
  check_eps(kLayerNorm, eps);
  if (options.weight) weight = filled_param(kLayerNorm, 1, width, options.dtype);
  if (options.bias) bias = filled_param(kLayerNorm, 0, width, options.dtype);
}

Tensor LayerNorm::operator()(const Tensor& x) const {
  detail::require_features(kLayerNorm, "input", x, width);
  return layer_norm(x, detail::value_if_any(weight), detail::value_if_any(bias), eps);
}

RMSNorm::RMSNorm(int64_t width, const RMSNormOptions& options)
    : width(detail::require_size(kRMSNorm, "width", width)), eps(options.eps) {
  if (eps) check_eps(kRMSNorm, *eps);
  if (options.weight) weight = filled_param(kRMSNorm, 1, width, options.dtype);
}

Tensor RMSNorm::operator()(const Tensor& x) const {
  detail::require_features(kRMSNorm, "input", x, width);
  return rms_norm(x, detail::value_if_any(weight), eps);
}

}  // namespace weft::nn
