#include <weft/core/error.h>
#include <weft/io/detail/progress_text.h>
#include <weft/io/progress.h>

#include <fcntl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

namespace weft {
namespace {

using detail::progress_bar;
using detail::progress_line;
using detail::ProgressFigures;
using testing::AllOf;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::StartsWith;

constexpr ProgressFigures kQuarter{
    .label = "fit", .done = 500, .total = 2000, .seconds = 25, .status = "loss 1.92"};

TEST(ProgressText, GivesTheCountRateTimeLeftAndStatus) {
  EXPECT_EQ(progress_line(kQuarter), "fit: 500/2000 (25%), 20.0/s, 1:15 left, loss 1.92");
}

TEST(ProgressText, HasNoRateBeforeTheFirstStep) {
  EXPECT_EQ(progress_line({.label = "fit", .total = 10, .seconds = 3}), "fit: 0/10 (0%)");
}

TEST(ProgressText, GivesSlowWorkInSecondsEachAndHours) {
  EXPECT_EQ(progress_line({.label = "fit", .done = 2, .total = 1000, .seconds = 8}),
            "fit: 2/1000 (0%), 4.00 s each, 1:06:32 left");
}

TEST(ProgressText, ReachesOneHundredPercentOnlyAtTheEnd) {
  EXPECT_THAT(progress_line({.done = 999, .total = 1000, .seconds = 1}), HasSubstr("(99%)"));
  EXPECT_EQ(progress_line({.label = "fit", .done = 1000, .total = 1000, .seconds = 5}),
            "fit: 1000/1000 (100%), 200/s, took 0:05");
  EXPECT_THAT(progress_line({.done = 1001, .total = 1000, .seconds = 1}), HasSubstr("(100%)"));
  EXPECT_EQ(progress_line({.label = "nothing"}), "nothing: 0/0 (100%)");
}

TEST(ProgressText, TheBarTakesTheColumnsThatTheTextLeaves) {
  EXPECT_EQ(progress_bar(kQuarter, 63), "fit [===         ] 500/2000 (25%), 20.0/s, 1:15 left, loss 1.92");
}

TEST(ProgressText, ANarrowTerminalLosesTheBarAndThenTheEndOfTheText) {
  EXPECT_EQ(progress_bar(kQuarter, 50), "fit: 500/2000 (25%), 20.0/s, 1:15 left, loss 1.92");
  EXPECT_EQ(progress_bar(kQuarter, 13), "fit: 500/2000");
  EXPECT_EQ(progress_bar(kQuarter, 0), "");
}

TEST(ProgressText, CutsBetweenCharactersAndAllowsForWideOnes) {
  EXPECT_EQ(progress_bar({.label = "café", .total = 1}, 4), "café");
  EXPECT_EQ(progress_bar({.label = "世界", .total = 1}, 3), "世");
}

TEST(ProgressText, AStatusStaysOnItsLine) {
  EXPECT_THAT(progress_bar({.total = 1, .status = "a\nb\tc"}, 80), EndsWith("a b c"));
}

/// A pipe or a pseudo-terminal, and what was written to it.
class Output {
 public:
  Output() { EXPECT_EQ(pipe(ends_.data()), 0); }

  Output(const char* terminal, unsigned short columns) {
    setenv("TERM", terminal, 1);
    ends_[0] = posix_openpt(O_RDWR | O_NOCTTY);
    EXPECT_EQ(unlockpt(ends_[0]), 0);
    ends_[1] = open(ptsname(ends_[0]), O_WRONLY | O_NOCTTY);
    termios settings{};
    EXPECT_EQ(tcgetattr(ends_[1], &settings), 0);
    settings.c_oflag &= ~ONLCR;  // which would put a carriage return before each newline
    EXPECT_EQ(tcsetattr(ends_[1], TCSANOW, &settings), 0);
    resize(columns);
  }

  void resize(unsigned short columns) const {
    const winsize size{.ws_row = 24, .ws_col = columns};
    EXPECT_EQ(ioctl(ends_[1], TIOCSWINSZ, &size), 0);
  }

  io::ProgressOptions showing_every_step() const { return {ends_[1], 0, 0}; }
  io::ProgressOptions showing_once_a_year() const { return {ends_[1], 3e7, 3e7}; }

  /// Closes both ends, and returns the text cut at each `separator`.
  std::vector<std::string> close_and_split(char separator) const {
    close(ends_[1]);
    std::vector<std::string> pieces(1);
    for (char byte = 0; read(ends_[0], &byte, 1) == 1;) {
      if (byte == separator) {
        pieces.emplace_back();
      } else {
        pieces.back() += byte;
      }
    }
    close(ends_[0]);
    return pieces;
  }

 private:
  std::array<int, 2> ends_{};
};

void run_two_steps(const io::ProgressOptions& options) {
  io::Progress progress("fit", 2, options);
  progress.advance();
  progress.print("halfway");
  progress.set_status("loss 1.92");
  progress.advance();
  progress.finish();
}

auto are_plain_lines_for_two_steps() {
  return ElementsAre(StartsWith("fit: 1/2 (50%)"), "halfway",
                     AllOf(StartsWith("fit: 2/2 (100%)"), EndsWith(", loss 1.92")), "");
}

TEST(Progress, WritesPlainLinesToAPipe) {
  const Output output;
  run_two_steps(output.showing_every_step());
  EXPECT_THAT(output.close_and_split('\n'), are_plain_lines_for_two_steps());
}

TEST(Progress, WritesPlainLinesToADumbTerminal) {
  const Output output("dumb", 80);
  run_two_steps(output.showing_every_step());
  EXPECT_THAT(output.close_and_split('\n'), are_plain_lines_for_two_steps());
}

TEST(Progress, RedrawsOneLineOfATerminalAndPrintsAboveIt) {
  const Output output("xterm", 120);
  run_two_steps(output.showing_every_step());

  const auto half = AllOf(StartsWith("fit [===============               ] 1/2"), EndsWith("\x1b[K"));
  const auto full = StartsWith("fit [==============================] 2/2");
  EXPECT_THAT(output.close_and_split('\r'),
              ElementsAre("", "fit [                              ] 0/2 (0%)\x1b[K", half, "\x1b[Khalfway\n",
                          half, full, AllOf(full, EndsWith("loss 1.92\x1b[K\n"))));
}

TEST(Progress, FollowsTheTerminalsWidth) {
  const Output output("xterm", 31);
  {
    io::Progress progress("fit", 2, output.showing_every_step());
    output.resize(9);
    progress.advance();
  }
  EXPECT_THAT(output.close_and_split('\r'),
              ElementsAre("", "fit [               ] 0/2 (0%)\x1b[K", "fit: 1/2\x1b[K", "fit: 1/2\x1b[K\n"));
}

TEST(Progress, SkipsStepsThatComeTooSoonButShowsTheLast) {
  const Output output("xterm", 80);
  {
    io::Progress progress("fit", 100, output.showing_once_a_year());
    for (int i = 0; i < 100; ++i) progress.advance();
  }
  EXPECT_THAT(output.close_and_split('\r'), ElementsAre("", HasSubstr(" 0/100"), HasSubstr(" 100/100")));
}

TEST(Progress, OnlyPrintsOnceFinished) {
  const Output output;
  {
    io::Progress progress("fit", 5, output.showing_every_step());
    progress.finish();
    progress.advance();
    progress.print("stopped early");
  }
  EXPECT_THAT(output.close_and_split('\n'), ElementsAre("fit: 0/5 (0%)", "stopped early", ""));
}

TEST(Progress, CountsTheStepsOfSeveralThreads) {
  const Output output;
  {
    io::Progress progress("fit", 40000, output.showing_once_a_year());
    std::array<std::jthread, 4> threads;
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (int i = 0; i < 10000; ++i) progress.advance();
      });
    }
  }
  EXPECT_THAT(output.close_and_split('\n'), ElementsAre(StartsWith("fit: 40000/40000"), ""));
}

TEST(Progress, RefusesNegativeCounts) {
  const Output output;
  EXPECT_THROW(io::Progress("fit", -1, output.showing_every_step()), Error);
  EXPECT_THROW(io::Progress("fit", 1, output.showing_every_step()).advance(-1), Error);
}

}  // namespace
}  // namespace weft
