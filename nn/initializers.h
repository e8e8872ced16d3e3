#pragma once

#include <weft/core/tensor.h>

#include <functional>
#include <numbers>

namespace weft::nn {

/// Makes a parameter's first value from a random key. Any function of this form will do.
using Initializer = std::function<Tensor(const Tensor& key, const Shape& shape, DType dtype)>;

namespace init {

/// One value everywhere.
Initializer zeros();
Initializer ones();
Initializer constant(double value);

/// Uniform in [low, high).
Initializer uniform(double low, double high);
/// Normal, with mean 0.
Initializer normal(double stddev);
/// `normal(stddev)` without the values beyond `cutoff` standard deviations. What remains is not rescaled.
Initializer truncated_normal(double stddev, double cutoff = 2);

// The rest scale with the weight, which they read as [out, in, kernel...]: its fan-in is in * kernel size,
// and its fan-out is out * kernel size.

/// Which of the two an initializer scales with.
enum class Fan : uint8_t { in, out };

/// Variance gain^2 * 2 / (fan-in + fan-out) (Glorot and Bengio, 2010).
Initializer xavier_uniform(double gain = 1);
Initializer xavier_normal(double gain = 1);

/// Variance gain^2 / fan (He et al., 2015). The default gain suits ReLU.
Initializer kaiming_uniform(double gain = std::numbers::sqrt2, Fan fan = Fan::in);
Initializer kaiming_normal(double gain = std::numbers::sqrt2, Fan fan = Fan::in);

/// Variance 1 / fan-in (LeCun et al., 1998).
Initializer lecun_uniform();
/// The same variance from a normal cut off at two standard deviations, as in JAX.
Initializer lecun_normal();

}  // namespace init
}  // namespace weft::nn
