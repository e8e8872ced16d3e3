#pragma once

#include <weft/optim/hyper.h>
#include <weft/optim/transformation.h>

#include <cstdint>

// The pieces that optimizers are chained from. Below, g is what the previous link gave, w is the parameter,
// and t numbers the updates from 1.
namespace weft::optim {

// Scaling and clipping --------------------------------------------------------------------------------

/// -rate * g. It ends a chain, turning the direction of ascent into a step downhill.
Transformation scale_by_learning_rate(const Hyper& rate);

/// 0: the parameter stays as it is. Its gradient is still computed, which a filter would save.
Transformation set_to_zero();

/// Scales all gradients alike so that their joint L2 norm is at most `max_norm`
/// (Pascanu et al., "On the difficulty of training recurrent neural networks", 2013).
Transformation clip_by_global_norm(const Hyper& max_norm);

/// The L2 norm of all the tensors together, in at least f32.
Tensor global_norm(const State& tensors);

/// Holds each element between -`max_value` and `max_value`.
Transformation clip_by_value(const Hyper& max_value);

/// Scales each tensor so that the root mean square of its elements is at most `max_rms`.
Transformation clip_by_rms(const Hyper& max_rms);

/// g * |w| / |g| with each tensor's L2 norms, or g if either is 0.
Transformation scale_by_trust_ratio();

/// g * max(rms(w), `min_scale`).
Transformation scale_by_param_rms(double min_scale = 1e-3);

struct WeightDecayOptions {
  Hyper rate = 0.0;
  /// False spares parameters with fewer than two axes: biases and the gains of norms.
  bool decay_vectors = true;
};

/// g + rate * w.
Transformation add_decayed_weights(const WeightDecayOptions& options);

// Running moments -------------------------------------------------------------------------------------

struct MomentumOptions {
  Hyper decay = 0.9;
  bool nesterov = false;
};

/// v = decay * v + g. Gives v, or g + decay * v in Nesterov's form
/// (Sutskever et al., "On the importance of initialization and momentum in deep learning", 2013).
Transformation momentum(const MomentumOptions& options = {});

struct AdamMomentOptions {
  Hyper b1 = 0.9;
  Hyper b2 = 0.999;
  double eps = 1e-8;
};

/// m = b1 * m + (1 - b1) * g and v = b2 * v + (1 - b2) * g^2. Gives
/// m / (1 - b1^t) / (sqrt(v / (1 - b2^t)) + eps) (Kingma and Ba, "Adam", 2015).
Transformation scale_by_adam(const AdamMomentOptions& options = {});

struct AdagradMomentOptions {
  double initial_sum = 0;
  double eps = 1e-10;
};

/// s = s + g^2. Gives g / (sqrt(s) + eps).
Transformation scale_by_adagrad(const AdagradMomentOptions& options = {});

struct RmspropMomentOptions {
  Hyper decay = 0.99;
  double eps = 1e-8;
  bool centered = false;
};

/// v = decay * v + (1 - decay) * g^2. Gives g / (sqrt(v) + eps). Centered, it also keeps
/// m = decay * m + (1 - decay) * g, and takes v - m^2 for v.
Transformation scale_by_rmsprop(const RmspropMomentOptions& options = {});

struct AdafactorMomentOptions {
  double decay_exponent = 0.8;
  double eps = 1e-30;
  /// A tensor is factored if its two longest axes have at least this size.
  int64_t min_factored_size = 128;
};

/// v = b * v + (1 - b) * (g^2 + eps) with b = 1 - t^-decay_exponent. Gives g / sqrt(v). A factored tensor
/// keeps only v's means r and c along its two longest axes, and takes r * c / mean(r) for v.
Transformation scale_by_adafactor(const AdafactorMomentOptions& options = {});

struct LionMomentOptions {
  Hyper b1 = 0.9;
  Hyper b2 = 0.99;
};

/// Gives sign(b1 * m + (1 - b1) * g), and then m = b2 * m + (1 - b2) * g.
Transformation scale_by_lion(const LionMomentOptions& options = {});

// Deciding whether to update --------------------------------------------------------------------------

/// Passes gradients on, unless one holds a NaN or an infinity: then the update throws a `ValueError` with
/// that parameter's path, and changes nothing.
Transformation check_finite();

struct SkipOptions {
  /// One more than this in a row throws as `check_finite` does.
  int64_t max_consecutive = 100;
};

/// Leaves out the rest of the chain if any gradient holds a NaN or an infinity. Its slots `skipped` and
/// `consecutive` count how often.
Transformation skip_if_nonfinite(const SkipOptions& options = {});

/// Runs the rest of the chain on every `batches`th call, on the mean of the gradients since the last time.
/// Each weighs as much as the `examples` given with it to `Optimizer::update`.
Transformation accumulate(int64_t batches);

}  // namespace weft::optim
