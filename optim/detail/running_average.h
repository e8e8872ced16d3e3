#pragma once

#include <weft/core/ops.h>
#include <weft/optim/hyper.h>

// Exponential moving averages. `count` is that of the step, at which a scheduled `decay` is read.
namespace weft::detail {

/// decay * average + (1 - decay) * x.
inline Tensor blend(const Tensor& average, const Tensor& x, const optim::Hyper& decay, const Tensor& count) {
  return decay.at(count, x.dtype()) * average + decay.complement_at(count, x.dtype()) * x;
}

/// 1 / (1 - decay^terms), which makes up for an average's start at 0. `terms` is a float, 1 or more.
inline Tensor bias_correction(const Tensor& terms, const optim::Hyper& decay, const Tensor& count) {
  // Subtracting from 1 in f32 would keep only four digits of it for a decay of 0.999.
  return -1 / expm1(terms * log1p(-decay.complement_at(count, terms.dtype())));
}

/// Takes `grad` into Adam's moments, and gives its direction.
inline Tensor adam_direction(const Tensor& grad, Tensor& m, Tensor& v, const optim::Hyper& b1,
                             const optim::Hyper& b2, double eps, const Tensor& count) {
  m = blend(m, grad, b1, count);
  v = blend(v, square(grad), b2, count);
  const Tensor t = cast(count + 1, grad.dtype());
  const Tensor spread = sqrt(v * bias_correction(t, b2, count)) + eps;
  return m * bias_correction(t, b1, count) / spread;
}

}  // namespace weft::detail
