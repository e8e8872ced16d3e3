#include <weft/core/ops/arithmetic.h>
#include <weft/core/ops/creation.h>
#include <weft/core/ops/random.h>
#include <weft/nn/detail/checks.h>
#include <weft/nn/initializers.h>

#include <algorithm>
#include <cmath>
#include <string_view>

namespace weft::nn::init {
namespace {

using detail::require_positive;

/// Makes an initializer with mean 0 and exactly this standard deviation.
using Distribution = Initializer (*)(double stddev);

Initializer centered_uniform(double stddev) {
  const double bound = std::numbers::sqrt3 * stddev;
  return uniform(-bound, bound);
}

Initializer rescaled_truncated_normal(double stddev) {
  constexpr double kStddevWithinTwoSigma = 0.87962566103423978;
  return truncated_normal(stddev / kStddevWithinTwoSigma, 2);
}

/// Variance gain^2 / fan, where fan is fan-in and fan-out mixed in the given proportion.
Initializer scale_by_fan(std::string_view name, Distribution distribution, double gain,
                         double fan_out_share) {
  require_positive(name, "gain", gain);
  return [=](const Tensor& key, const Shape& shape, DType dtype) {
    if (shape.rank() < 2) {
      fail(name, ": got shape ", shape, ", which has no fan-in and fan-out; it needs a weight [out, in, ...]",
           ". Use init::zeros, init::uniform or init::normal for a vector");
    }
    const auto fan_in = static_cast<double>(shape.with(0, 1).elements());
    const auto fan_out = static_cast<double>(shape.with(1, 1).elements());
    const double fan = std::max(1.0, std::lerp(fan_in, fan_out, fan_out_share));
    return distribution(gain / std::sqrt(fan))(key, shape, dtype);
  };
}

double fan_out_share(Fan fan) { return fan == Fan::out ? 1 : 0; }

}  // namespace

Initializer zeros() { return constant(0); }

Initializer ones() { return constant(1); }

Initializer constant(double value) {
  return [=](const Tensor& /*key*/, const Shape& shape, DType dtype) { return full(shape, value, dtype); };
}

Initializer uniform(double low, double high) {
  if (!std::isfinite(high - low) || low >= high) {
    fail("init::uniform: got the range [", low, ", ", high, "); give finite bounds, the lower one first");
  }
  return [=](const Tensor& key, const Shape& shape, DType dtype) {
    return random::uniform(key, shape, low, high, dtype);
  };
}

Initializer normal(double stddev) {
  require_positive("init::normal", "stddev", stddev);
  return [=](const Tensor& key, const Shape& shape, DType dtype) {
    return cast(stddev * random::normal(key, shape, widen_half(dtype)), dtype);
  };
}

Initializer truncated_normal(double stddev, double cutoff) {
  require_positive("init::truncated_normal", "stddev", stddev);
  require_positive("init::truncated_normal", "cutoff", cutoff);
  return [=](const Tensor& key, const Shape& shape, DType dtype) {
    return cast(stddev * random::truncated_normal(key, shape, -cutoff, cutoff, widen_half(dtype)), dtype);
  };
}

Initializer xavier_uniform(double gain) {
  return scale_by_fan("init::xavier_uniform", centered_uniform, gain, 0.5);
}

Initializer xavier_normal(double gain) { return scale_by_fan("init::xavier_normal", normal, gain, 0.5); }

Initializer kaiming_uniform(double gain, Fan fan) {
  return scale_by_fan("init::kaiming_uniform", centered_uniform, gain, fan_out_share(fan));
}

Initializer kaiming_normal(double gain, Fan fan) {
  return scale_by_fan("init::kaiming_normal", normal, gain, fan_out_share(fan));
}

Initializer lecun_uniform() { return scale_by_fan("init::lecun_uniform", centered_uniform, 1, 0); }

Initializer lecun_normal() { return scale_by_fan("init::lecun_normal", rescaled_truncated_normal, 1, 0); }

}  // namespace weft::nn::init
