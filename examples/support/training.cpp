#include "support/training.h"

#include <weft/core/ops/creation.h>
#include <weft/distributed/collectives.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <iostream>
#include <limits>

namespace support {
namespace {

namespace fs = std::filesystem;
using weft::detail::concat;

constexpr const char* kMetricsName = "metrics.csv";
constexpr double kMostSecondsBetweenSaves = 60;

/// Other flags make another experiment, which may be meant or may be a flag that was forgotten.
void note_changed_flags(const weft::io::Metadata& before, const weft::io::Metadata& now) {
  const auto describe = [](const weft::io::Metadata& flags, const std::string& flag) {
    return flags.contains(flag) ? concat('\'', flags.at(flag), '\'') : "not given";
  };
  weft::io::Metadata either = before;
  either.insert(now.begin(), now.end());
  for (const auto& [flag, value] : either) {
    if (describe(before, flag) == describe(now, flag)) continue;
    std::cerr << concat("note: ", flag, " was ", describe(before, flag), " and is now ", describe(now, flag),
                        '\n');
  }
}

/// Clocks and signals differ between ranks, but all must save, and stop, at the same step.
int largest_on_any_rank(int own, const weft::distributed::Group& group) {
  if (group.size() == 1) return own;
  const weft::DeviceScope host(weft::Device::cpu());
  return all_reduce(weft::tensor<int32_t>({own}), group, weft::distributed::Reduce::max).item<int32_t>();
}

}  // namespace

Training::Training(const Example& example, weft::io::CheckpointParts parts, TrainingOptions options)
    : example_(example),
      parts_(std::move(parts)),
      options_(std::move(options)),
      metrics_path_(output_file(kMetricsName)),
      checkpoints_(fs::path(metrics_path_).replace_filename("checkpoints"),
                   {.keep = example.saving().keep, .group = example.group()}) {
  if (example.saving().resume) resume();

  const bool is_first_rank = example.group().rank() == 0;
  const std::optional<std::string> aside = checkpoints_.claim();
  if (is_first_rank) {
    if (aside && fs::exists(metrics_path_)) fs::copy_file(metrics_path_, fs::path(*aside) / kMetricsName);
    metrics_.emplace(metrics_path_, options_.metrics, resumed_step_);
  }
  row_.step = resumed_step_;
  progress_.emplace(
      resumed_step_ == 0 ? "training" : concat("training from step ", resumed_step_),
      example.steps() - resumed_step_,
      is_first_rank ? weft::io::ProgressOptions() : weft::io::ProgressOptions{.descriptor = -1});
}

std::string Training::output_file(const std::string& name) const {
  return example_.output_file(fs::path(options_.subfolder) / name);
}

weft::io::Metadata Training::metadata() const {
  weft::io::Metadata all = example_.experiment_flags();
  all.insert(options_.fixed.begin(), options_.fixed.end());
  return all;
}

void Training::resume() {
  const std::optional<weft::io::RestoredCheckpoint> restored = checkpoints_.restore(parts_);
  if (!restored) {
    std::cerr << concat("there is no checkpoint in '",
                        fs::path(checkpoints_.path_of(0)).parent_path().string(),
                        "' to resume from; starting at step 1\n");
    return;
  }
  if (restored->step > example_.steps()) {
    weft::fail("'", restored->path, "' is already past --steps ", example_.steps(), "; give --steps ",
               restored->step, " or more");
  }
  for (const auto& [name, value] : options_.fixed) {
    const auto before = restored->metadata.find(name);
    if (before != restored->metadata.end() && before->second != value) {
      weft::fail("'", restored->path, "' has the ", name, ' ', before->second, ", but this run has ", value,
                 "; resume with the same data, or leave out --resume");
    }
  }
  resumed_step_ = restored->step;
  std::cout << concat("resumed after step ", resumed_step_, " from ", restored->path, '\n');
  note_changed_flags(restored->metadata, metadata());
}

bool Training::next_step() {
  if (signals_) end_step();
  if (step() == example_.steps()) {
    signals_.reset();
    progress_->finish();
    return false;
  }
  if (!signals_) signals_.emplace();
  row_ = {.step = step() + 1, .values = std::vector<std::optional<double>>(options_.metrics.size())};
  return true;
}

void Training::end_step() {
  progress_->advance();
  if (metrics_ && std::ranges::any_of(row_.values, &std::optional<double>::has_value)) metrics_->add(row_);

  const weft::distributed::Group& group = example_.group();
  const std::optional<int64_t> period = example_.saving().every;
  const bool is_due = period ? every(*period)
                             : every(std::max<int64_t>(example_.steps() / 10, 1)) ||
                                   since_save_.seconds() >= kMostSecondsBetweenSaves;
  if (largest_on_any_rank(is_due || signals_->received() != 0 ? 1 : 0, group) == 0) return;

  if (metrics_) metrics_->sync();  // first, so that no checkpoint is ahead of the table
  const std::string path = checkpoints_.save(step(), parts_, metadata());
  since_save_ = {};
  // A request that came during the save is served by it too.
  if (const int received = largest_on_any_rank(signals_->received(), group); received != 0) {
    throw Stopped(concat("stopped after step ", step(), " and saved '", path, "'; add --resume to go on"),
                  received);
  }
}

size_t Training::column_of(const std::string& metric) const {
  const auto found = std::ranges::find(options_.metrics, metric);
  if (found == options_.metrics.end()) {
    weft::fail("Training: there is no metric \"", metric, "\"; add it to the options, which have ",
               weft::detail::join(options_.metrics));
  }
  return found - options_.metrics.begin();
}

void Training::record(const std::string& metric, double value) {
  if (!signals_)
    weft::fail("Training: \"", metric, "\" was recorded outside a step; record it inside the loop");
  row_.values[column_of(metric)] = value;
}

void Training::record_loss(double loss) {
  if (!std::isfinite(loss))
    weft::fail("the loss is ", loss, " at step ", step(), "; try a lower --learning-rate");
  record("loss", loss);
}

std::vector<LossPoint> Training::history(const std::string& metric) const {
  const size_t column = column_of(metric);
  if (!metrics_) return {};
  std::vector<LossPoint> points;
  for (const MetricsRow& row : metrics_->rows()) {
    if (row.values[column]) points.push_back({row.step, *row.values[column]});
  }
  return points;
}

double Training::latest(const std::string& metric) const {
  const std::vector<LossPoint> points = history(metric);
  return points.empty() ? std::numeric_limits<double>::quiet_NaN() : points.back().loss;
}

}  // namespace support
