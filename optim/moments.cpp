#include <weft/core/checks.h>
#include <weft/core/ops.h>
#include <weft/optim/detail/running_average.h>
#include <weft/optim/rules.h>

#include <algorithm>
#include <numeric>
#include <optional>

// The rules that keep running moments of the gradient. Their names and those of their slots are in
// checkpoints.
namespace weft::optim {
namespace {

using detail::blend;
using detail::require_nonnegative;

Hyper decay_rate(std::string_view field, const Hyper& hyper) {
  return hyper.within(Hyper::Range::decay_rate, "optim", field);
}

struct Momentum {
  Hyper momentum;
  bool nesterov;

  struct Slots {
    Tensor velocity;
  };
  static Slots init(const Tensor& param) { return {zeros_like(param)}; }

  Tensor update(const Tensor& grad, Slots& slots, const Step& step) const {
    const Tensor decay = momentum.at(step.count, grad.dtype());
    slots.velocity = decay * slots.velocity + grad;
    return nesterov ? grad + decay * slots.velocity : slots.velocity;
  }
};

struct Adam {
  Hyper b1;
  Hyper b2;
  double eps;

  struct Slots {
    Tensor m;
    Tensor v;
  };
  static Slots init(const Tensor& param) { return {zeros_like(param), zeros_like(param)}; }

  Tensor update(const Tensor& grad, Slots& slots, const Step& step) const {
    return detail::adam_direction(grad, slots.m, slots.v, b1, b2, eps, step.count);
  }
};

struct Adagrad {
  double initial_sum;
  double eps;

  struct Slots {
    Tensor sum;
  };
  Slots init(const Tensor& param) const { return {full_like(param, initial_sum)}; }

  Tensor update(const Tensor& grad, Slots& slots, const Step& /*step*/) const {
    slots.sum += square(grad);
    return grad / (sqrt(slots.sum) + eps);
  }
};

struct Rmsprop {
  Hyper decay;
  double eps;
  bool centered;

  struct Slots {
    Tensor m;  // only if centered
    Tensor v;
  };
  Slots init(const Tensor& param) const {
    return {centered ? zeros_like(param) : Tensor(), zeros_like(param)};
  }

  Tensor update(const Tensor& grad, Slots& slots, const Step& step) const {
    slots.v = blend(slots.v, square(grad), decay, step.count);
    if (!centered) return grad / (sqrt(slots.v) + eps);
    slots.m = blend(slots.m, grad, decay, step.count);
    // Under a steady gradient, rounding can take the variance below 0.
    return grad / (sqrt(maximum(slots.v - square(slots.m), 0)) + eps);
  }
};

struct Adafactor {
  double decay_exponent;
  double eps;
  int64_t min_factored_size;

  /// Either `v`, or `rows` and `columns`, in each of which one factored axis has size 1.
  struct Slots {
    Tensor v;
    Tensor rows;
    Tensor columns;
  };

  /// The two longest axes, in order, if they are long enough.
  std::optional<std::pair<int, int>> factored_axes(const Tensor& x) const {
    if (x.rank() < 2) return std::nullopt;
    std::vector<int> axes(x.rank());
    std::iota(axes.rbegin(), axes.rend(), 0);  // the later of equal axes wins, which spares a stack's first
    std::ranges::stable_sort(axes, std::greater(), [&](int axis) { return x.shape(axis); });
    if (x.shape(axes[1]) < min_factored_size) return std::nullopt;
    return std::pair<int, int>(std::minmax(axes[0], axes[1]));
  }

  Slots init(const Tensor& param) const {
    const auto axes = factored_axes(param);
    if (!axes) return {.v = zeros_like(param)};
    const auto zeros_without = [&](int axis) { return zeros(param.shape().with(axis, 1), param.dtype()); };
    return {.rows = zeros_without(axes->second), .columns = zeros_without(axes->first)};
  }

  Tensor update(const Tensor& grad, Slots& slots, const Step& step) const {
    const Tensor share = exp(-decay_exponent * log(cast(step.count + 1, grad.dtype())));
    const auto average = [&](Tensor& slot, const Tensor& x) {
      slot = (1 - share) * slot + share * (x + eps);
    };
    const auto axes = factored_axes(grad);
    if (!axes) {
      average(slots.v, square(grad));
      return grad * rsqrt(slots.v);
    }
    average(slots.rows, mean(square(grad), {axes->second}, true));
    average(slots.columns, mean(square(grad), {axes->first}, true));
    // Root by root: beside a large row, a row of zeros would make the quotient underflow.
    return grad * (rsqrt(slots.rows) * sqrt(mean(slots.rows, {axes->first}, true))) * rsqrt(slots.columns);
  }
};

struct Lion {
  Hyper b1;
  Hyper b2;

  struct Slots {
    Tensor m;
  };
  static Slots init(const Tensor& param) { return {zeros_like(param)}; }

  Tensor update(const Tensor& grad, Slots& slots, const Step& step) const {
    // Sharing this term puts both results in one loop, which can then overwrite m.
    const Tensor gap = grad - slots.m;
    Tensor direction = sign(slots.m + b1.complement_at(step.count, grad.dtype()) * gap);
    slots.m += b2.complement_at(step.count, grad.dtype()) * gap;
    return direction;
  }
};

}  // namespace

Transformation momentum(const MomentumOptions& options) {
  return per_tensor(Momentum{decay_rate("momentum", options.decay), options.nesterov});
}

Transformation scale_by_adam(const AdamMomentOptions& options) {
  require_nonnegative("optim", "eps", options.eps);
  return per_tensor(Adam{decay_rate("b1", options.b1), decay_rate("b2", options.b2), options.eps});
}

Transformation scale_by_adagrad(const AdagradMomentOptions& options) {
  require_nonnegative("optim", "initial_sum", options.initial_sum);
  require_nonnegative("optim", "eps", options.eps);
  return per_tensor(Adagrad{options.initial_sum, options.eps});
}

Transformation scale_by_rmsprop(const RmspropMomentOptions& options) {
  require_nonnegative("optim", "eps", options.eps);
  return per_tensor(Rmsprop{decay_rate("decay", options.decay), options.eps, options.centered});
}

Transformation scale_by_adafactor(const AdafactorMomentOptions& options) {
  detail::require_positive("optim", "decay_exponent", options.decay_exponent);
  detail::require_positive("optim", "eps", options.eps);
  detail::require_size("optim", "min_factored_size", options.min_factored_size);
  return per_tensor(Adafactor{options.decay_exponent, options.eps, options.min_factored_size});
}

Transformation scale_by_lion(const LionMomentOptions& options) {
  return per_tensor(Lion{decay_rate("b1", options.b1), decay_rate("b2", options.b2)});
}

}  // namespace weft::optim
