#include <weft/core/checks.h>
#include <weft/core/ops.h>
#include <weft/optim/rules.h>

#include <cmath>

namespace weft::optim {
namespace {

using detail::require_decay_rate;
using detail::require_nonnegative;

struct ScaleByLearningRate {
  Hyper learning_rate;

  Tensor update(const Tensor& grad, const Step& step) const {
    return grad * -learning_rate.at(step.count, grad.dtype());
  }
};

struct ClipByGlobalNorm {
  Hyper max_norm;

  State update(const State& grads, const State& /*params*/, const Tensor& count) const {
    const Tensor norm = global_norm(grads);
    const Tensor limit = max_norm.at(count, norm.dtype());
    const Tensor scale = where(norm <= limit, 1, limit / norm);
    State clipped;
    for (const auto& [path, grad] : grads) clipped.set(path, grad * cast(scale, grad.dtype()));
    return clipped;
  }
};

struct AddDecayedWeights {
  Hyper weight_decay;
  bool decay_vectors;

  Tensor update(const Tensor& grad, const Step& step) const {
    if (!decay_vectors && grad.rank() < 2) return grad;
    return grad + weight_decay.at(step.count, grad.dtype()) * step.param;
  }
};

struct Momentum {
  double decay;
  bool nesterov;

  struct Slots {
    Tensor velocity;
  };
  static Slots init(const Tensor& param) { return {zeros_like(param)}; }

  Tensor update(const Tensor& grad, Slots& slots, const Step& /*step*/) const {
    slots.velocity = decay * slots.velocity + grad;
    return nesterov ? grad + decay * slots.velocity : slots.velocity;
  }
};

struct ScaleByAdam {
  double b1;
  double b2;
  double eps;

  struct Slots {
    Tensor m;
    Tensor v;
  };
  static Slots init(const Tensor& param) { return {zeros_like(param), zeros_like(param)}; }

  Tensor update(const Tensor& grad, Slots& slots, const Step& step) const {
    slots.m = b1 * slots.m + (1 - b1) * grad;
    slots.v = b2 * slots.v + (1 - b2) * square(grad);
    // 1 / (1 - beta^t). Subtracting from 1 in f32 would keep only four digits of it for beta = 0.999.
    const Tensor t = cast(step.count + 1, grad.dtype());
    const auto correction = [&](double beta) { return -1 / expm1(t * std::log(beta)); };
    const Tensor spread = sqrt(slots.v * correction(b2)) + eps;
    return slots.m * correction(b1) / spread;
  }
};

const Hyper& nonnegative(std::string_view op, std::string_view field, const Hyper& hyper) {
  if (const auto number = hyper.number()) require_nonnegative(op, field, *number);
  return hyper;
}

}  // namespace

Transformation scale_by_learning_rate(const Hyper& rate) {
  return per_tensor(ScaleByLearningRate{nonnegative("optim", "learning_rate", rate)});
}

Transformation clip_by_global_norm(const Hyper& max_norm) {
  return whole_tree(ClipByGlobalNorm{nonnegative("clip_by_global_norm", "max_norm", max_norm)});
}

Tensor global_norm(const State& tensors) {
  Tensor squares;
  for (const auto& [path, x] : tensors) {
    const Tensor part = sum(square(cast(x, promote(x.dtype(), DType::f32))));
    squares = squares.defined() ? squares + part : part;
  }
  return squares.defined() ? sqrt(squares) : zeros({});
}

Transformation add_decayed_weights(const WeightDecayOptions& options) {
  return per_tensor(
      AddDecayedWeights{nonnegative("optim", "weight_decay", options.rate), options.decay_vectors});
}

Transformation momentum(const MomentumOptions& options) {
  require_decay_rate("optim", "momentum", options.decay);
  return per_tensor(Momentum{options.decay, options.nesterov});
}

Transformation scale_by_adam(const AdamMomentOptions& options) {
  require_decay_rate("optim", "b1", options.b1);
  require_decay_rate("optim", "b2", options.b2);
  require_nonnegative("optim", "eps", options.eps);
  return per_tensor(ScaleByAdam{options.b1, options.b2, options.eps});
}

}  // namespace weft::optim
