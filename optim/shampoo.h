#pragma once

#include <weft/optim/hyper.h>
#include <weft/optim/transformation.h>

#include <cstdint>
#include <optional>

namespace weft::optim {

/// The options that it shares with SOAP mean the same.
struct ShampooOptions {
  Hyper learning_rate = 1e-3;
  Hyper b1 = 0.9;
  Hyper b2 = 0.999;
  double eps = 1e-8;
  Hyper weight_decay = 0.0;
  int64_t precondition_frequency = 10;
  int64_t max_precond_dim = 10'000;
  /// The share of a Gram matrix's largest eigenvalue that is added to each.
  double damping = 1e-6;
  bool precondition_1d = false;
  bool merge_dims = false;
  bool decay_vectors = true;
  std::optional<Filter> stacked;
};

/// Momentum, whitened along each axis (Gupta et al., "Shampoo: preconditioned stochastic tensor
/// optimization", 2018), in steps as long as Adam's (Anil et al., "Scalable second order optimization for
/// deep learning", 2020; Shi et al., "A distributed data-parallel PyTorch implementation of the distributed
/// Shampoo optimizer for training neural networks at-scale", 2023).
///
/// For a matrix W with gradient G, where m is Adam's first moment and A its direction:
///
///     L = b2 L + (1 - b2) G G^T,  R = b2 R + (1 - b2) G^T G
///     U = (L + damping |L|_2 I)^(-1/4) m (R + damping |R|_2 I)^(-1/4)
///     W -= learning_rate (U |A|_F / |U|_F + weight_decay W)
///
/// The roots are computed on the first step and on every `precondition_frequency`th after it. With k
/// preconditioned axes their exponent is -1 / 2k; with none, U is A.
///
/// A gradient that is not finite throws, as in `check_finite`.
Transformation shampoo(const ShampooOptions& options = {});

}  // namespace weft::optim
