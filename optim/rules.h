#pragma once

#include <weft/optim/hyper.h>
#include <weft/optim/transformation.h>

// The pieces that optimizers are chained from. Below, g is what the previous link gave and w is the
// parameter.
namespace weft::optim {

/// -rate * g. It ends a chain, turning the direction of ascent into a step downhill.
Transformation scale_by_learning_rate(const Hyper& rate);

/// Scales all gradients alike so that their joint L2 norm is at most `max_norm`
/// (Pascanu et al., "On the difficulty of training recurrent neural networks", 2013).
Transformation clip_by_global_norm(const Hyper& max_norm);

/// The L2 norm of all the tensors together, in at least f32.
Tensor global_norm(const State& tensors);

struct WeightDecayOptions {
  Hyper rate = 0.0;
  /// False spares parameters with fewer than two axes: biases and the gains of norms.
  bool decay_vectors = true;
};

/// g + rate * w.
Transformation add_decayed_weights(const WeightDecayOptions& options);

struct MomentumOptions {
  double decay = 0.9;
  bool nesterov = false;
};

/// v = decay * v + g. Gives v, or g + decay * v in Nesterov's form
/// (Sutskever et al., "On the importance of initialization and momentum in deep learning", 2013).
Transformation momentum(const MomentumOptions& options = {});

struct AdamMomentOptions {
  double b1 = 0.9;
  double b2 = 0.999;
  double eps = 1e-8;
};

/// m = b1 * m + (1 - b1) * g and v = b2 * v + (1 - b2) * g^2. On update t, counted from 1, gives
/// m / (1 - b1^t) / (sqrt(v / (1 - b2^t)) + eps) (Kingma and Ba, "Adam", 2015).
Transformation scale_by_adam(const AdamMomentOptions& options = {});

}  // namespace weft::optim
