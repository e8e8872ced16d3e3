#pragma once

#include <weft/optim/hyper.h>
#include <weft/optim/transformation.h>

#include <cstdint>

// Whole optimizers, each a chain of the pieces in rules.h, whose equations say what the options mean: `b1`
// and `b2` are the decays of the first and second moments, and `eps` keeps a divisor above 0.
//
// Their results are PyTorch's, or optax's for the last three.
namespace weft::optim {

struct SgdOptions {
  Hyper learning_rate = 1e-3;
  /// 0 keeps no velocity.
  Hyper momentum = 0;
  /// Looks one step ahead along the velocity.
  bool nesterov = false;
  /// Added to the gradient, as an L2 penalty would be.
  Hyper weight_decay = 0.0;
};

/// w -= learning_rate * momentum(g + weight_decay * w)
/// (Sutskever et al., "On the importance of initialization and momentum in deep learning", 2013).
Transformation sgd(const SgdOptions& options = {});

struct AdamOptions {
  Hyper learning_rate = 1e-3;
  Hyper b1 = 0.9;
  Hyper b2 = 0.999;
  double eps = 1e-8;
};

/// w -= learning_rate * scale_by_adam(g)
/// (Kingma and Ba, "Adam: a method for stochastic optimization", 2015).
Transformation adam(const AdamOptions& options = {});

struct AdamwOptions {
  Hyper learning_rate = 1e-3;
  Hyper b1 = 0.9;
  Hyper b2 = 0.999;
  double eps = 1e-8;
  Hyper weight_decay = 0.01;
  /// False spares parameters with fewer than two axes: biases and the gains of norms.
  bool decay_vectors = true;
};

/// w -= learning_rate * (scale_by_adam(g) + weight_decay * w)
/// (Loshchilov and Hutter, "Decoupled weight decay regularization", 2019).
Transformation adamw(const AdamwOptions& options = {});

struct AdagradOptions {
  Hyper learning_rate = 1e-2;
  /// What the sum of squared gradients starts at.
  double initial_sum = 0;
  double eps = 1e-10;
  /// Added to the gradient, as an L2 penalty would be.
  Hyper weight_decay = 0.0;
};

/// w -= learning_rate * scale_by_adagrad(g + weight_decay * w)
/// (Duchi et al., "Adaptive subgradient methods for online learning and stochastic optimization", 2011).
Transformation adagrad(const AdagradOptions& options = {});

struct RmspropOptions {
  Hyper learning_rate = 1e-2;
  /// Of the mean of the squared gradients.
  Hyper decay = 0.99;
  double eps = 1e-8;
  /// 0 keeps no velocity.
  Hyper momentum = 0;
  /// Divides by the gradients' standard deviation instead of their root mean square.
  bool centered = false;
  /// Added to the gradient, as an L2 penalty would be.
  Hyper weight_decay = 0.0;
};

/// w -= learning_rate * momentum(scale_by_rmsprop(g + weight_decay * w))
/// (Tieleman and Hinton, "Neural networks for machine learning", lecture 6.5, 2012; centered in Graves,
/// "Generating sequences with recurrent neural networks", 2013).
Transformation rmsprop(const RmspropOptions& options = {});

struct AdafactorOptions {
  Hyper learning_rate = 1e-2;
  /// The second moment's decay at step t is 1 - t^-decay_exponent.
  double decay_exponent = 0.8;
  double eps = 1e-30;
  /// A tensor is factored if its two longest axes have at least this size.
  int64_t min_factored_size = 128;
  /// The limit of `clip_by_rms`.
  Hyper max_rms = 1.0;
  /// False leaves out the factor max(rms(w), 0.001), so that the rate is absolute.
  bool relative = true;
  Hyper weight_decay = 0.0;
  /// As in `AdamwOptions`.
  bool decay_vectors = true;
};

/// w -= learning_rate * (max(rms(w), 0.001) * clip_by_rms(scale_by_adafactor(g)) + weight_decay * w)
/// (Shazeer and Stern, "Adafactor: adaptive learning rates with sublinear memory cost", 2018).
Transformation adafactor(const AdafactorOptions& options = {});

struct LionOptions {
  Hyper learning_rate = 1e-4;
  Hyper b1 = 0.9;
  Hyper b2 = 0.99;
  Hyper weight_decay = 0.0;
  /// As in `AdamwOptions`.
  bool decay_vectors = true;
};

/// w -= learning_rate * (scale_by_lion(g) + weight_decay * w)
/// (Chen et al., "Symbolic discovery of optimization algorithms", 2023).
Transformation lion(const LionOptions& options = {});

struct LambOptions {
  Hyper learning_rate = 1e-3;
  Hyper b1 = 0.9;
  Hyper b2 = 0.999;
  double eps = 1e-6;
  Hyper weight_decay = 0.0;
  /// As in `AdamwOptions`.
  bool decay_vectors = true;
};

/// w -= learning_rate * u * |w| / |u| for each tensor, where u = scale_by_adam(g) + weight_decay * w
/// (You et al., "Large batch optimization for deep learning: training BERT in 76 minutes", 2020).
Transformation lamb(const LambOptions& options = {});

}  // namespace weft::optim
