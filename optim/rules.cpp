#include <weft/core/checks.h>
#include <weft/core/ops.h>
#include <weft/optim/rules.h>

namespace weft::optim {
namespace {

constexpr auto kNonnegative = Hyper::Range::nonnegative;

Tensor rms(const Tensor& x) { return sqrt(mean(square(x))); }

/// What brings `size` down to `limit`. It is 1 for a NaN, which so stays in the tensor that it came from.
Tensor shrinkage(const Tensor& size, const Tensor& limit) { return where(size > limit, limit / size, 1); }

struct ScaleByLearningRate {
  Hyper learning_rate;

  Tensor update(const Tensor& grad, const Step& step) const {
    return grad * -learning_rate.at(step.count, grad.dtype());
  }
};

struct SetToZero {
  static Tensor update(const Tensor& grad, const Step& /*step*/) { return zeros_like(grad); }
};

struct ClipByGlobalNorm {
  Hyper max_norm;

  State update(const State& grads, const TreeStep& step) const {
    const Tensor norm = global_norm(grads);
    const Tensor scale = shrinkage(norm, max_norm.at(step.count, norm.dtype()));
    State clipped;
    for (const auto& [path, grad] : grads) clipped.set(path, grad * cast(scale, grad.dtype()));
    return clipped;
  }
};

struct ClipByValue {
  Hyper max_value;

  Tensor update(const Tensor& grad, const Step& step) const {
    const Tensor limit = max_value.at(step.count, grad.dtype());
    return clip(grad, -limit, limit);
  }
};

struct ClipByRms {
  Hyper max_rms;

  Tensor update(const Tensor& grad, const Step& step) const {
    return grad * shrinkage(rms(grad), max_rms.at(step.count, grad.dtype()));
  }
};

struct ScaleByTrustRatio {
  static Tensor update(const Tensor& grad, const Step& step) {
    const Tensor grad_norm = sqrt(sum(square(grad)));
    const Tensor param_norm = sqrt(sum(square(step.param)));
    return grad * where((grad_norm == 0) | (param_norm == 0), 1, param_norm / grad_norm);
  }
};

struct ScaleByParameterRms {
  double min_scale;

  Tensor update(const Tensor& grad, const Step& step) const {
    return grad * maximum(rms(step.param), min_scale);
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

}  // namespace

Transformation scale_by_learning_rate(const Hyper& rate) {
  return per_tensor(ScaleByLearningRate{rate.within(kNonnegative, "optim", "learning_rate")});
}

Transformation set_to_zero() { return per_tensor(SetToZero{}); }

Transformation clip_by_global_norm(const Hyper& max_norm) {
  return whole_tree(ClipByGlobalNorm{max_norm.within(kNonnegative, "clip_by_global_norm", "max_norm")});
}

Tensor global_norm(const State& tensors) {
  Tensor squares;
  for (const auto& [path, x] : tensors) {
    const Tensor part = sum(square(cast(x, promote(x.dtype(), DType::f32))));
    squares = squares.defined() ? squares + part : part;
  }
  return squares.defined() ? sqrt(squares) : zeros({});
}

Transformation clip_by_value(const Hyper& max_value) {
  return per_tensor(ClipByValue{max_value.within(kNonnegative, "clip_by_value", "max_value")});
}

Transformation clip_by_rms(const Hyper& max_rms) {
  return per_tensor(ClipByRms{max_rms.within(kNonnegative, "optim", "max_rms")});
}

Transformation scale_by_trust_ratio() { return per_tensor(ScaleByTrustRatio{}); }

Transformation scale_by_param_rms(double min_scale) {
  detail::require_nonnegative("optim", "min_scale", min_scale);
  return per_tensor(ScaleByParameterRms{min_scale});
}

Transformation add_decayed_weights(const WeightDecayOptions& options) {
  return per_tensor(
      AddDecayedWeights{options.rate.within(kNonnegative, "optim", "weight_decay"), options.decay_vectors});
}

}  // namespace weft::optim
