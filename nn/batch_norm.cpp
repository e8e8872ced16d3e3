#include <weft/core/ops.h>
#include <weft/core/ops/batch_norm.h>
#include <weft/distributed/collectives.h>
#include <weft/nn/batch_norm.h>
#include <weft/nn/detail/checks.h>
#include <weft/nn/detail/params.h>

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

struct Statistics {
  Tensor count;  // of the positions that they are taken over
  Tensor mean;
  Tensor variance;
};

Tensor count_positions(const Tensor& x, const Tensor& mask, DType dtype) {
  return cast(sum(broadcast_to(cast(mask, DType::bool_), x.shape().slice(0, -1))), dtype);
}

Statistics own_statistics(const Tensor& x, const Tensor& mask) {
  // With a mask, no positions give zeros that still depend on `x`. So this rank joins the backward pass too.
  const int64_t positions = x.shape().slice(0, -1).elements();
  const DeviceScope scope(x.device());
  const Tensor counted = positions > 0 ? mask : ones(x.shape().slice(0, -1), DType::bool_);
  const auto [unused, mean, variance] = batch_norm(x, {}, {}, 0, counted);
  return {counted.defined() ? count_positions(x, counted, mean.dtype()) : full({}, positions, mean.dtype()),
          mean, variance};
}

/// One collective, and one more for its gradient. Adding the spread of the ranks' means to their variances
/// (Chan, Golub and LeVeque, 1979) loses nothing to a large common offset.
Statistics pooled(const Statistics& own, const distributed::Group& group) {
  const Tensor row = stack({broadcast_to(own.count, own.mean.shape()), own.mean, own.variance});
  const Tensor all = swapaxes(all_gather(expand_dims(row, 0), group), 0, 1);  // [3, ranks, channels]
  const Tensor counts = stop_gradient(all[0]);
  const Tensor total = sum(counts, 0);
  const Tensor shares = counts / maximum(total, 1);
  const Tensor mean = sum(shares * all[1], 0);
  return {total[0], mean, sum(shares * (all[2] + square(all[1] - mean)), 0)};
}

}  // namespace

BatchNorm::BatchNorm(int64_t channels, const BatchNormOptions& options)
    : weight(filled_param(kBatchNorm, options.weight, 1, channels, options.dtype)),
      bias(filled_param(kBatchNorm, options.bias, 0, channels, options.dtype)),
      running_mean(zeros({channels}, promote(options.dtype, DType::f32))),
      running_var(ones({channels}, promote(options.dtype, DType::f32))),
      group(options.group),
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

  const int64_t correction = unbiased_running_var ? 1 : 0;
  const auto blend_if_enough = [&](const Statistics& batch) {
    const Tensor step = full_like(batch.count, momentum);
    blend(running_mean, batch.mean, where(batch.count > 0, step, 0));
    blend(running_var, batch.variance * (batch.count / maximum(batch.count - correction, 1)),
          where(batch.count > correction, step, 0));
  };
  if (group.size() > 1) {
    const Statistics batch = pooled(own_statistics(x, mask), group);
    Tensor y = frozen_batch_norm(x, batch.mean, batch.variance, scale, shift, eps, mask);
    blend_if_enough(batch);
    return y;
  }

  const auto [y, mean, variance] = batch_norm(x, scale, shift, eps, mask);
  if (mask.defined()) {
    blend_if_enough({count_positions(x, mask, mean.dtype()), mean, variance});
    return y;
  }
  const int64_t count = x.shape().slice(0, -1).elements();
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
