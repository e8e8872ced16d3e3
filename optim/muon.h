#pragma once

#include <weft/optim/hyper.h>
#include <weft/optim/transformation.h>

#include <cstdint>
#include <optional>

namespace weft::optim {

/// The factor s on the step of a matrix of shape [rows, columns].
enum class MuonScale : uint8_t {
  /// sqrt(max(1, rows / columns)). Good rates are then some 20 times AdamW's.
  original,
  /// 0.2 sqrt(max(rows, columns)), with which AdamW's rate and decay carry over
  /// (Liu et al., "Muon is scalable for LLM training", 2025).
  match_adamw,
};

/// The defaults are PyTorch's.
struct MuonOptions {
  Hyper learning_rate = 1e-3;
  Hyper momentum = 0.95;
  bool nesterov = true;
  Hyper weight_decay = 0.1;
  MuonScale scale = MuonScale::original;
  /// The number of Newton-Schulz iterations.
  int64_t ns_steps = 5;
  /// For the parameters that AdamW updates.
  Hyper b1 = 0.9;
  Hyper b2 = 0.999;
  double eps = 1e-8;
  /// False spares parameters with fewer than two axes: biases and the gains of norms.
  bool decay_vectors = true;
  /// The parameters whose first axis counts layers, each of which is updated by itself.
  std::optional<Filter> stacked;
};

/// Momentum whose singular values are all brought near 1
/// (Jordan et al., "Muon: an optimizer for hidden layers in neural networks", 2024).
///
///     m = momentum m + (1 - momentum) G;  X = m, or momentum m + (1 - momentum) G in Nesterov's form
///     X = X / max(|X|_F, 1e-7)
///     X = 3.4445 X - 4.775 (X X^T) X + 2.0315 (X X^T)^2 X, `ns_steps` times
///     W -= learning_rate (s X + weight_decay W)
///
/// A parameter with more than two axes, such as a convolution's kernel, is the matrix of its first axis by
/// the rest. One with fewer is updated by AdamW. Give embeddings and the output layer to AdamW too, with
/// `partition`.
///
/// A gradient that is not finite throws, as in `check_finite`.
Transformation muon(const MuonOptions& options = {});

}  // namespace weft::optim
