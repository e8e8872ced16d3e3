#pragma once

#include <weft/optim/hyper.h>
#include <weft/optim/transformation.h>

// Whole optimizers, each a chain of the pieces in rules.h. Their defaults and results are PyTorch's.
namespace weft::optim {

struct SgdOptions {
  Hyper learning_rate = 1e-3;
  /// 0 keeps no velocity.
  double momentum = 0;
  bool nesterov = false;
  /// Added to the gradient, as an L2 penalty would be.
  Hyper weight_decay = 0.0;
};

/// w -= learning_rate * momentum(g + weight_decay * w).
Transformation sgd(const SgdOptions& options = {});

struct AdamOptions {
  Hyper learning_rate = 1e-3;
  double b1 = 0.9;
  double b2 = 0.999;
  double eps = 1e-8;
};

/// w -= learning_rate * scale_by_adam(g).
Transformation adam(const AdamOptions& options = {});

struct AdamwOptions {
  Hyper learning_rate = 1e-3;
  double b1 = 0.9;
  double b2 = 0.999;
  double eps = 1e-8;
  Hyper weight_decay = 0.01;
  /// False spares parameters with fewer than two axes: biases and the gains of norms.
  bool decay_vectors = true;
};

/// w -= learning_rate * (scale_by_adam(g) + weight_decay * w)
/// (Loshchilov and Hutter, "Decoupled weight decay regularization", 2019).
Transformation adamw(const AdamwOptions& options = {});

}  // namespace weft::optim
