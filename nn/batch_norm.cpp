#include <weft/core/ops.h>
#include <weft/core/ops/batch_norm.h>
#include <weft/nn/batch_norm.h>
#include <weft/nn/checks.h>
#include <weft/nn/params.h>

namespace weft::nn {
namespace {

constexpr std::string_view kBatchNorm = "BatchNorm";
constexpr std::string_view kGroupNorm = "GroupNorm";

std::optional<Param> filled_param(std::string_view layer, bool is_wanted, double value, int64_t channels,
                                  DType dtype) {
  detail::require_size(layer, "channels", channels);
  if (!is_wanted) return std::nullopt;
  return detail::make_param(layer, init::constant(value), /*key=*/{}, {channels}, dtype);
}

/// Moves `running` toward `estimate` by `step`, which is a number or a tensor.
void blend(const BatchStat& running, const Tensor& estimate, Operand step) {
  const Tensor old = running.value();
  running.assign(cast(old + step * (stop_gradient(estimate) - old), old.dtype()));
}

}  // namespace

BatchNorm::BatchNorm(int64_t channels, const BatchNormOptions& options)
    : weight(filled_param(kBatchNorm, options.weight, 1, channels, options.dtype)),
      bias(filled_param(kBatchNorm, options.bias, 0, channels, options.dtype)),
      running_mean(zeros({channels}, promote(options.dtype, DType::f32))),
      running_var(ones({channels}, promote(options.dtype, DType::f32))),
      eps(options.eps),
      momentum(detail::require_fraction(kBatchNorm, "momentum", options.momentum)),
      unbiased_running_var(options.unbiased_running_var) {
  detail::require_nonnegative(kBatchNorm, "eps", eps);
}

Tensor BatchNorm::operator()(const Tensor& x, const Tensor& mask) const {
  detail::require_features(kBatchNorm, "input", x, running_mean.value().shape(-1));
  const Tensor scale = detail::value_if_any(weight);
  const Tensor shift = detail::value_if_any(bias);
  if (!mode.training())
    return frozen_batch_norm(x, running_mean.value(), running_var.value(), scale, shift, eps, mask);

  const auto [y, mean, variance] = batch_norm(x, scale, shift, eps, mask);
  const Shape rows = x.shape().slice(0, -1);
  const int64_t correction = unbiased_running_var ? 1 : 0;
  if (mask.defined()) {
    const Tensor count = cast(sum(broadcast_to(cast(mask, DType::bool_), rows)), mean.dtype());
    const Tensor step = full_like(count, momentum);
    blend(running_mean, mean, where(count > 0, step, 0));
    blend(running_var, variance * (count / maximum(count - correction, 1)),
          where(count > correction, step, 0));
    return y;
  }
  const int64_t count = rows.elements();
  if (count > 0) blend(running_mean, mean, momentum);
  if (count > correction)
    blend(running_var, variance * (static_cast<double>(count) / static_cast<double>(count - correction)),
          momentum);
  return y;
}

GroupNorm::GroupNorm(int64_t groups, int64_t channels, const GroupNormOptions& options)
    : weight(filled_param(kGroupNorm, options.weight, 1, channels, options.dtype)),
      bias(filled_param(kGroupNorm, options.bias, 0, channels, options.dtype)),
      groups(detail::require_size(kGroupNorm, "groups", groups)),
      channels(channels),
      eps(options.eps) {
  detail::require_nonnegative(kGroupNorm, "eps", eps);
  if (channels % groups != 0) {
    fail(kGroupNorm, ": cannot divide ", channels, " channels into ", groups,
         " groups; the groups come first, and must divide the channels");
  }
}

Tensor GroupNorm::operator()(const Tensor& x) const {
  detail::require_features(kGroupNorm, "input", x, channels);
  return group_norm(x, groups, detail::value_if_any(weight), detail::value_if_any(bias), eps);
}

}  // namespace weft::nn
