#pragma once

#include <weft/core/tensor.h>

// Losses are computed and returned in at least f32. Predictions and targets never broadcast against each
// other: [n, 1] against [n] would quietly compare every prediction with every target, so it is an error.
namespace weft::nn {

/// What becomes of the losses of the single examples or elements. The mean of none is 0.
enum class Reduction : uint8_t { mean, sum, none };

struct CrossEntropyOptions {
  /// A label that adds nothing to the loss and is not counted in the mean, such as padding's.
  int64_t ignore_index = -100;
  /// The share of each target that is spread evenly over all classes.
  double label_smoothing = 0;
  Reduction reduction = Reduction::mean;
};

/// The cross-entropy of softmax(`logits`), which are [..., classes]: classes come last, unlike in PyTorch.
///
/// `labels` are either integer classes [...], or float probabilities [..., classes] (soft targets).
/// The mean is over the labels that are not ignored, and is 0 if there are none.
/// A class outside [0, classes) throws `IndexError`.
Tensor cross_entropy(const Tensor& logits, const Tensor& labels, const CrossEntropyOptions& options = {});

struct LossOptions {
  Reduction reduction = Reduction::mean;
};

/// The cross-entropy of sigmoid(`logits`) against `targets` from 0 to 1, which may be bools or integers.
Tensor binary_cross_entropy_with_logits(const Tensor& logits, const Tensor& targets,
                                        const LossOptions& options = {});

/// (predictions - targets)^2.
Tensor mse_loss(const Tensor& predictions, const Tensor& targets, const LossOptions& options = {});

/// |predictions - targets|.
Tensor l1_loss(const Tensor& predictions, const Tensor& targets, const LossOptions& options = {});

struct HuberOptions {
  /// The error at which the loss turns from quadratic to linear.
  double delta = 1;
  Reduction reduction = Reduction::mean;
};

/// error^2 / 2 while |error| is below delta, and delta * (|error| - delta / 2) beyond.
Tensor huber_loss(const Tensor& predictions, const Tensor& targets, const HuberOptions& options = {});

}  // namespace weft::nn
