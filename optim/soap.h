#pragma once

#include <weft/optim/hyper.h>
#include <weft/optim/transformation.h>

#include <cstdint>
#include <optional>

namespace weft::optim {

/// The defaults are the authors'.
struct SoapOptions {
  Hyper learning_rate = 3e-3;
  Hyper b1 = 0.95;
  Hyper b2 = 0.95;
  double eps = 1e-8;
  Hyper weight_decay = 0.01;
  /// The bases are refreshed every this many steps.
  int64_t precondition_frequency = 10;
  /// A longer axis, such as a vocabulary, is not rotated.
  int64_t max_precond_dim = 10'000;
  /// The decay of the Gram matrices, if it is not `b2`.
  std::optional<Hyper> shampoo_beta;
  /// Whether parameters with one axis are rotated too.
  bool precondition_1d = false;
  /// Whether neighbouring axes are first merged, from the left, into ones of at most `max_precond_dim`.
  bool merge_dims = false;
  /// Whether each parameter's direction is scaled to a root mean square of 1.
  bool normalize_grads = false;
  /// False makes the factor c below 1.
  bool correct_bias = true;
  /// False spares parameters with fewer than two axes: biases and the gains of norms.
  bool decay_vectors = true;
  /// The parameters whose first axis counts layers, each of which is updated by itself.
  std::optional<Filter> stacked;
};

/// Adam in the eigenbases of Shampoo's Gram matrices
/// (Vyas et al., "SOAP: improving and stabilizing Shampoo using Adam", 2024, arXiv:2409.11321).
///
/// For a matrix W with gradient G, step t = 1, 2, ... is
///
///     G' = Ql^T G Qr,  m = b1 m + (1 - b1) G',  v = b2 v + (1 - b2) G'^2,  c = sqrt(1 - b2^t) / (1 - b1^t)
///     W = (1 - learning_rate weight_decay) (W - learning_rate c Ql (m / (sqrt(v) + eps)) Qr^T)
///     L = b2 L + (1 - b2) G G^T,  R = b2 R + (1 - b2) G^T G
///
/// Step 0 changes no parameter: it starts L and R, and makes Ql and Qr their eigenvectors. After every
/// `precondition_frequency`th step, each takes one turn of power iteration and QR. A tensor of any other rank
/// likewise has a Gram matrix and a basis for each axis.
///
/// A gradient that is not finite throws, as in `check_finite`.
Transformation soap(const SoapOptions& options = {});

}  // namespace weft::optim
