#include <weft/core/checks.h>
#include <weft/core/ops/arithmetic.h>
#include <weft/core/ops/creation.h>
#include <weft/core/ops/indexing.h>
#include <weft/core/ops/logic.h>
#include <weft/core/ops/movement.h>
#include <weft/core/ops/reduction.h>
#include <weft/core/ops/sorting.h>
#include <weft/nn/metrics.h>

#include <limits>
#include <utility>

namespace weft::nn {
namespace {

double ratio(double part, double whole) {
  return whole == 0 ? std::numeric_limits<double>::quiet_NaN() : part / whole;
}

void clear(const Variable& totals) { totals.assign(zeros_like(totals.value())); }

/// The predicted and the true classes, as i64 of one shape.
std::pair<Tensor, Tensor> classes_of(std::string_view who, const Tensor& predictions, const Tensor& labels) {
  detail::require_defined(who, "predictions", predictions);
  detail::require_defined(who, "labels", labels);
  if (is_floating(labels.dtype())) fail(who, ": the labels are ", labels.dtype(), "; cast them to integers");
  const bool are_scores = is_floating(predictions.dtype());
  const bool fit = are_scores ? predictions.rank() > 0 && predictions.shape().slice(0, -1) == labels.shape()
                              : predictions.shape() == labels.shape();
  if (!fit) {
    fail(who, ": got ", predictions.dtype(), predictions.shape(), " predictions for labels of shape ",
         labels.shape(),
         "; pass integers of that shape, or float scores with one more axis, for the classes");
  }
  if (are_scores && predictions.shape(-1) == 1) {
    fail(who, ": got one score per label, which would always choose class 0; pass scores > 0 instead");
  }
  return {are_scores ? argmax(predictions, -1) : cast(predictions, DType::i64), cast(labels, DType::i64)};
}

/// For each class, TP / (TP + `miss_weight` * (FP + FN)).
std::vector<double> overlaps(const Tensor& matrix, double miss_weight) {
  const int64_t classes = matrix.shape(0);
  const std::vector<double> counts = matrix.to_vector<double>();
  std::vector<double> scores;
  for (int64_t own = 0; own < classes; ++own) {
    double misses = 0;
    for (int64_t other = 0; other < classes; ++other) {
      if (other != own) misses += counts[own * classes + other] + counts[other * classes + own];
    }
    const double hits = counts[own * classes + own];
    scores.push_back(ratio(hits, hits + miss_weight * misses));
  }
  return scores;
}

}  // namespace

Mean::Mean() : total(zeros({}, DType::f64)), count(zeros({}, DType::f64)) {}

void Mean::update(const Tensor& values) const { update(values, 1.0); }

void Mean::update(const Tensor& values, double weight) const {
  detail::require_defined("Mean", "values", values);
  detail::require_nonnegative("Mean", "the weight", weight);
  const DeviceScope scope(values.device());
  update(values, full({}, weight, DType::f64));
}

void Mean::update(const Tensor& values, const Tensor& weights) const {
  detail::require_defined("Mean", "values", values);
  detail::require_defined("Mean", "weights", weights);
  if (!detail::broadcasts_to(weights.shape(), values.shape())) {
    fail("Mean: weights of shape ", weights.shape(), " do not broadcast to the values' shape ",
         values.shape());
  }
  const Tensor each = broadcast_to(cast(weights, DType::f64), values.shape());
  const Tensor weighted = where(each == 0, 0, cast(values, DType::f64) * each);
  total.assign(total.value() + stop_gradient(sum(weighted)));
  count.assign(count.value() + stop_gradient(sum(each)));
}

double Mean::value() const { return ratio(total.value().item<double>(), count.value().item<double>()); }

void Mean::reset() const {
  clear(total);
  clear(count);
}

void Accuracy::update(const Tensor& predictions, const Tensor& labels) const {
  const auto [predicted, actual] = classes_of("Accuracy", predictions, labels);
  correct.update(predicted == actual, actual != ignore_index);
}

ConfusionMatrix::ConfusionMatrix(int64_t classes, const ClassMetricOptions& options)
    : counts(zeros({detail::require_size("ConfusionMatrix", "classes", classes), classes}, DType::i64)),
      ignore_index(options.ignore_index) {}

void ConfusionMatrix::update(const Tensor& predictions, const Tensor& labels) const {
  const auto [predicted, actual] = classes_of("ConfusionMatrix", predictions, labels);
  const Tensor matrix = counts.value();
  const int64_t classes = matrix.shape(0);
  if (is_floating(predictions.dtype()) && predictions.shape(-1) != classes) {
    fail("ConfusionMatrix: got scores for ", predictions.shape(-1), " classes, but it counts ", classes);
  }

  const DeviceScope scope(matrix.device());
  const Tensor counted = actual != ignore_index;
  // Looking a class up checks it, in compiled code too. A negative one would count from the end.
  const auto checked = [&](const Tensor& ids) {
    return take(arange(classes, DType::i64), where(counted, where(ids < 0, classes, ids), 0));
  };
  try {
    const Tensor cells = checked(actual) * classes + checked(predicted);
    counts.assign(reshape(scatter_add(flatten(matrix), cells, cast(counted, DType::i64)), matrix.shape()));
  } catch (const IndexError&) {
    throw IndexError(detail::concat("ConfusionMatrix: a label or a prediction is outside [0, ", classes,
                                    "); count more classes, or name the label as ignore_index"));
  }
}

void ConfusionMatrix::reset() const { clear(counts); }

double ConfusionMatrix::accuracy() const {
  const Tensor matrix = counts.value();
  return ratio(sum(tril(triu(matrix))).item<double>(), sum(matrix).item<double>());
}

std::vector<double> ConfusionMatrix::dice() const { return overlaps(counts.value(), 0.5); }

std::vector<double> ConfusionMatrix::iou() const { return overlaps(counts.value(), 1); }

}  // namespace weft::nn
