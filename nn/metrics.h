#pragma once

#include <weft/graph/module/module.h>
#include <weft/graph/module/tally.h>

#include <cstdint>
#include <vector>

// Figures gathered over many batches, in which every example weighs the same whatever its batch's size.
// A metric is a module: `update` works inside `jit` and never waits for the device, and a checkpoint keeps
// its totals. A figure that nothing has been counted for is NaN. Each rank of a job counts its own examples,
// and `distributed::pooled` adds them up.
namespace weft::nn {

/// The kind of a metric's totals.
struct MetricState : Tally {
  using Tally::Tally;
};

/// The weighted mean of any values, such as losses.
class Mean {
 public:
  Mean();

  /// Counts every element of `values`.
  void update(const Tensor& values) const;
  /// `weights` broadcasts to the shape of `values`. What has weight 0 is left out, even if it is NaN.
  void update(const Tensor& values, const Tensor& weights) const;
  /// For a loss that is already a mean: `update(loss, batch_size)`.
  void update(const Tensor& values, double weight) const;
  /// The mean so far. It waits for the device, so call it outside `jit`.
  double value() const;
  /// Forgets what it has counted.
  void reset() const;

  WEFT_MODULE(Mean, total, count)

 private:
  MetricState total;  // f64[]
  MetricState count;  // f64[]: the sum of the weights
};

struct ClassMetricOptions {
  /// A label that is not counted, such as padding's.
  int64_t ignore_index = -100;
};

/// The share of labels that were predicted.
class Accuracy {
 public:
  Accuracy() : Accuracy(ClassMetricOptions{}) {}
  explicit Accuracy(const ClassMetricOptions& options) : ignore_index(options.ignore_index) {}

  /// `labels` are classes [...]. `predictions` are classes too, or float scores [..., classes].
  void update(const Tensor& predictions, const Tensor& labels) const;
  double value() const { return correct.value(); }
  void reset() const { correct.reset(); }

  WEFT_MODULE(Accuracy, correct, ignore_index)

 private:
  Mean correct;
  int64_t ignore_index;
};

/// How often each class was taken for each other.
class ConfusionMatrix {
 public:
  explicit ConfusionMatrix(int64_t classes, const ClassMetricOptions& options = {});

  /// Takes what `Accuracy` takes. A class outside [0, classes) throws `IndexError`, and nothing is counted.
  void update(const Tensor& predictions, const Tensor& labels) const;
  void reset() const;

  /// i64[label, prediction].
  Tensor value() const { return counts.value(); }
  /// The share of the counts that lies on the diagonal.
  double accuracy() const;
  /// For each class, 2 TP / (2 TP + FP + FN), also called F1. NaN if it was neither a label nor a prediction.
  std::vector<double> dice() const;
  /// For each class, intersection over union: TP / (TP + FP + FN).
  std::vector<double> iou() const;

  WEFT_MODULE(ConfusionMatrix, counts, ignore_index)

 private:
  MetricState counts;
  int64_t ignore_index;
};

}  // namespace weft::nn
