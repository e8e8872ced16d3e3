#include <weft/core/error.h>
#include <weft/io/detail/progress_text.h>
#include <weft/io/progress.h>

#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <utility>

namespace weft::io {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::string_view kEraseToEndOfLine = "\x1b[K";

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

bool can_redraw(int descriptor) {
  const char* terminal = std::getenv("TERM");
  return isatty(descriptor) == 1 && (terminal == nullptr || std::string_view(terminal) != "dumb");
}

/// Asked at every drawing, since the window may be resized.
int terminal_columns(int descriptor) {
  winsize size{};
  return ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

/// Gives up quietly: output that nobody can read is no reason to stop the work.
void write_text(int descriptor, std::string_view text) {
  // Where both streams go to one log, what the program printed earlier belongs first.
  std::fflush(stdout);
  while (!text.empty()) {
    const ssize_t written = write(descriptor, text.data(), text.size());
    if (written < 0 && errno == EINTR) continue;
    if (written <= 0) return;
    text.remove_prefix(written);
  }
}

}  // namespace

class Progress::Display {
 public:
  Display(std::string label, int64_t total, const ProgressOptions& options)
      : label_(std::move(label)),
        total_(total),
        descriptor_(options.descriptor),
        redraws_(can_redraw(descriptor_)),
        interval_(redraws_ ? options.seconds_between_redraws : options.seconds_between_lines) {
    if (redraws_) show();
  }

  void advance(int64_t count) {
    const std::scoped_lock lock(mutex_);
    done_ += count;
    // The plain line for the last step is left to `finish`, which would repeat it.
    const bool wanted = !finished_ && (redraws_ || done_ != total_);
    if (wanted && seconds_since(last_shown_) >= interval_) show();
  }

  void set_status(std::string status) {
    const std::scoped_lock lock(mutex_);
    status_ = std::move(status);
  }

  void print(std::string_view line) {
    const std::scoped_lock lock(mutex_);
    if (redraws_ && !finished_) {
      write_text(descriptor_, detail::concat('\r', kEraseToEndOfLine, line, '\n'));
      show();
    } else {
      write_text(descriptor_, detail::concat(line, '\n'));
    }
  }

  void finish() {
    const std::scoped_lock lock(mutex_);
    if (std::exchange(finished_, true)) return;
    show();
    if (redraws_) write_text(descriptor_, "\n");
  }

 private:
  void show() {
    const detail::ProgressFigures figures{
        .label = label_, .done = done_, .total = total_, .seconds = seconds_since(start_), .status = status_};
    if (redraws_) {
      // Some terminals wrap as soon as the last column is written.
      const std::string bar = detail::progress_bar(figures, terminal_columns(descriptor_) - 1);
      write_text(descriptor_, detail::concat('\r', bar, kEraseToEndOfLine));
    } else {
      write_text(descriptor_, detail::progress_line(figures) + '\n');
    }
    last_shown_ = Clock::now();
  }

  const std::string label_;
  const int64_t total_;
  const int descriptor_;
  const bool redraws_;
  const double interval_;
  const Clock::time_point start_ = Clock::now();

  std::mutex mutex_;
  int64_t done_ = 0;
  std::string status_;
  Clock::time_point last_shown_ = start_;
  bool finished_ = false;
};

Progress::Progress(std::string label, int64_t total, const ProgressOptions& options) {
  if (total < 0) fail("Progress: \"", label, "\" has a total of ", total, "; it must be 0 or more");
  display_ = std::make_unique<Display>(std::move(label), total, options);
}

Progress::~Progress() { finish(); }

void Progress::advance(int64_t count) {
  if (count < 0) fail("Progress: cannot advance by ", count, "; the count must be 0 or more");
  display_->advance(count);
}

void Progress::set_status(std::string status) { display_->set_status(std::move(status)); }
void Progress::print(std::string_view line) { display_->print(line); }
void Progress::finish() { display_->finish(); }

}  // namespace weft::io
