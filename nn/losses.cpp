#include <weft/core/ops/activations.h>
#include <weft/core/ops/arithmetic.h>
#include <weft/core/ops/cross_entropy.h>
#include <weft/core/ops/logic.h>
#include <weft/core/ops/reduction.h>
#include <weft/nn/detail/checks.h>
#include <weft/nn/losses.h>

#include <utility>

namespace weft::nn {
namespace {

constexpr std::string_view kCrossEntropy = "cross_entropy";

Tensor reduce(const Tensor& losses, Reduction reduction) {
  if (reduction == Reduction::none) return losses;
  return reduction == Reduction::sum || losses.size() == 0 ? sum(losses) : mean(losses);
}

/// Both in the dtype of their loss. `what` is the loss's name for its first argument.
std::pair<Tensor, Tensor> comparable(std::string_view loss, std::string_view what, const Tensor& predictions,
                                     const Tensor& targets) {
  detail::require_floating(loss, what, predictions);
  detail::require_defined(loss, "targets", targets);
  if (predictions.shape() != targets.shape()) {
    fail(loss, ": got ", what, " of shape ", predictions.shape(), " and targets of shape ", targets.shape(),
         "; the shapes must be equal, so reshape or broadcast_to one of them");
  }
  const DType dtype = widen_half(promote(predictions.dtype(), targets.dtype()));
  return {cast(predictions, dtype), cast(targets, dtype)};
}

Tensor error_of(std::string_view loss, const Tensor& predictions, const Tensor& targets) {
  const auto [predicted, wanted] = comparable(loss, "predictions", predictions, targets);
  return predicted - wanted;
}

Tensor cross_entropy_of_classes(const Tensor& logits, const Tensor& labels,
                                const CrossEntropyOptions& options) {
  const Tensor losses = softmax_cross_entropy(logits, labels, options.ignore_index, options.label_smoothing);
  if (options.reduction != Reduction::mean) return reduce(losses, options.reduction);
  // Unsigned labels could not be compared with a negative ignore_index.
  const Tensor counted = sum(cast(labels, DType::i64) != options.ignore_index);
  return sum(losses) / maximum(counted, 1);
}

Tensor cross_entropy_of_probabilities(const Tensor& logits, const Tensor& probabilities,
                                      const CrossEntropyOptions& options) {
  auto [scores, targets] = comparable(kCrossEntropy, "logits", logits, probabilities);
  if (const double smoothing = options.label_smoothing; smoothing > 0) {
    targets = (1 - smoothing) * targets + smoothing / static_cast<double>(logits.shape(-1));
  }
  const Tensor log_probabilities = log_softmax(scores);
  // A class that a logit of -inf rules out costs nothing if its target is 0, although 0 * -inf is NaN.
  const Tensor ruled_out = isinf(log_probabilities) & (targets == 0);
  return reduce(-sum(targets * where(ruled_out, 0, log_probabilities), -1), options.reduction);
}

}  // namespace

Tensor cross_entropy(const Tensor& logits, const Tensor& labels, const CrossEntropyOptions& options) {
  detail::require_floating(kCrossEntropy, "logits", logits);
  detail::require_defined(kCrossEntropy, "labels", labels);
  detail::require_fraction(kCrossEntropy, "label_smoothing", options.label_smoothing);
  if (logits.rank() == 0 || logits.shape(-1) == 0) {
    fail(kCrossEntropy, ": got logits of shape ", logits.shape(),
         " but needs [..., classes], with a class or more");
  }

  const Shape examples = logits.shape().slice(0, -1);
  if (is_integer(labels.dtype()) && labels.shape() == examples) {
    return cross_entropy_of_classes(logits, labels, options);
  }
  if (is_floating(labels.dtype()) && labels.shape() == logits.shape()) {
    return cross_entropy_of_probabilities(logits, labels, options);
  }
  fail(kCrossEntropy, ": got labels of ", labels.dtype(), labels.shape(), " for logits of shape ",
       logits.shape(), ", whose last axis holds the classes; give integer labels of shape ", examples,
       " or float probabilities of shape ", logits.shape());
}

Tensor binary_cross_entropy_with_logits(const Tensor& logits, const Tensor& targets,
                                        const LossOptions& options) {
  const auto [x, y] = comparable("binary_cross_entropy_with_logits", "logits", logits, targets);
  return reduce(-(y * log_sigmoid(x) + (1 - y) * log_sigmoid(-x)), options.reduction);
}

Tensor mse_loss(const Tensor& predictions, const Tensor& targets, const LossOptions& options) {
  return reduce(square(error_of("mse_loss", predictions, targets)), options.reduction);
}

Tensor l1_loss(const Tensor& predictions, const Tensor& targets, const LossOptions& options) {
  return reduce(abs(error_of("l1_loss", predictions, targets)), options.reduction);
}

Tensor huber_loss(const Tensor& predictions, const Tensor& targets, const HuberOptions& options) {
  const double delta = options.delta;
  detail::require_positive("huber_loss", "delta", delta);
  const Tensor error = error_of("huber_loss", predictions, targets);
  const Tensor distance = abs(error);
  return reduce(where(distance < delta, 0.5 * square(error), delta * (distance - 0.5 * delta)),
                options.reduction);
}

}  // namespace weft::nn
