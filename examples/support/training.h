#pragma once

#include <weft/io/checkpoint.h>
#include <weft/io/progress.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "support/example.h"
#include "support/loss_curve.h"
#include "support/metrics_file.h"
#include "support/stop_signals.h"
#include "support/stopwatch.h"

namespace support {

struct TrainingOptions {
  /// The columns of metrics.csv, after the step.
  std::vector<std::string> metrics = {"loss"};
  /// Where in the output folder its files go, for an example that trains several times.
  std::string subfolder;
  /// What gives the weights their meaning, such as the names of classes. --resume refuses to change one.
  weft::io::Metadata fixed;
};

/// Counts the steps of a training loop, and makes it survive being stopped: it resumes under --resume, saves
/// checkpoints as it goes, at the end and on Ctrl-C, keeps metrics.csv, and shows a progress bar.
///
///     support::Training training(example, {{"model", model}, {"optimizer", optimizer}, {"rngs", rngs}});
///     while (training.next_step()) training.record("loss", train_step(model, optimizer).item<double>());
///
/// `parts` must hold everything that a step changes, and outlive it. In a job, every rank runs the loop. Only
/// rank 0 writes, shows the bar and has a `history`.
class Training {
 public:
  Training(const Example& example, weft::io::CheckpointParts parts, TrainingOptions options = {});

  /// Ends the step in progress and begins another, unless that was the last. After Ctrl-C it saves, and
  /// throws `Stopped`.
  bool next_step();

  /// The step in progress, counting from 1.
  int64_t step() const { return row_.step; }
  /// How many steps this process has begun: fewer than `step()` after a resume, and perhaps none.
  int64_t steps_taken() const { return step() - resumed_step_; }
  /// Whether this step is a multiple of `period`, or the last.
  bool every(int64_t period) const { return step() % period == 0 || step() == example_.steps(); }

  /// Sets one of this step's metrics.
  void record(const std::string& metric, double value);
  /// Records "loss", or throws if the training has diverged.
  void record_loss(double loss);
  /// A metric at each finished step that recorded it, those before a resume too.
  std::vector<LossPoint> history(const std::string& metric) const;
  /// The last of `history`, or NaN.
  double latest(const std::string& metric) const;

  weft::io::Progress& progress() { return *progress_; }
  const std::string& metrics_file() const { return metrics_path_; }

 private:
  std::string output_file(const std::string& name) const;
  weft::io::Metadata metadata() const;
  void resume();
  void end_step();
  size_t column_of(const std::string& metric) const;

  const Example& example_;
  weft::io::CheckpointParts parts_;
  TrainingOptions options_;
  std::string metrics_path_;
  weft::io::Checkpoints checkpoints_;
  int64_t resumed_step_ = 0;
  MetricsRow row_;
  Stopwatch since_save_;
  std::optional<MetricsFile> metrics_;  // on rank 0
  std::optional<weft::io::Progress> progress_;
  std::optional<StopSignals> signals_;  // held while a step is in progress
};

}  // namespace support
