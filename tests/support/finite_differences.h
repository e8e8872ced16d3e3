#pragma once

#include <weft/core/ops/creation.h>

#include <functional>
#include <vector>

#include "support/matchers.h"

namespace weft::test {

/// How far an f64 gradient may lie from `central_differences`, for a smooth function of numbers near 1.
inline constexpr Tolerance kFiniteDifferenceTolerance{1e-6, 1e-6};

/// The gradient of the scalar `loss` at the f64 tensor `x`, from two evaluations per element.
///
///     EXPECT_THAT(grad(loss)(x), IsClose(central_differences(loss, x), kFiniteDifferenceTolerance));
inline Tensor central_differences(const std::function<Tensor(const Tensor&)>& loss, const Tensor& x) {
  constexpr double kStep = 1e-6;
  if (x.dtype() != DType::f64) fail("central_differences: got ", x.dtype(), "; only f64 is precise enough");
  const DeviceScope scope(x.device());
  std::vector<double> point = x.to_vector<double>();
  std::vector<double> gradient;
  for (double& coordinate : point) {
    const double center = coordinate;
    const auto loss_at = [&](double offset) {
      coordinate = center + offset;
      return loss(tensor(point, x.shape())).item<double>();
    };
    const double above = loss_at(kStep);
    gradient.push_back((above - loss_at(-kStep)) / (2 * kStep));
    coordinate = center;
  }
  return tensor(gradient, x.shape());
}

}  // namespace weft::test
