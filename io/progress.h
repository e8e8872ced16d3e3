#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace weft::io {

struct ProgressOptions {
  /// The file descriptor to write to: standard error. With -1 it writes nothing, as suits all ranks but one.
  int descriptor = 2;
  /// The least time between two drawings of the bar on a terminal.
  double seconds_between_redraws = 0.1;
  /// The least time between two plain lines anywhere else.
  double seconds_between_lines = 10;
};

/// A bar with a count, a rate, the time left and a status. Where the output is not a terminal, or
/// `TERM` is `dumb`, it writes an occasional plain line instead. Several threads may share one.
///
///     io::Progress progress("training", steps);
///     for (int64_t i = 0; i < steps; ++i) {
///       progress.set_status("loss " + std::to_string(train_step()));
///       progress.advance();
///     }
///     progress.finish();
class Progress {
 public:
  /// `label` comes before the bar, which is full at a count of `total`.
  Progress(std::string label, int64_t total, const ProgressOptions& options = {});
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  /// Finishes, so that whatever is printed next starts on a line of its own.
  ~Progress();

  /// Adds to the count, and draws if it is time to.
  void advance(int64_t count = 1);
  /// Shown after the figures, from the next drawing on.
  void set_status(std::string status);
  /// Writes a line that stays, above the bar.
  void print(std::string_view line);
  /// Shows the final figures and ends the line. After that, only `print` writes anything.
  void finish();

 private:
  class Display;

  std::unique_ptr<Display> display_;
};

}  // namespace weft::io
