#include <weft/core/text.h>
#include <weft/io/detail/progress_text.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

namespace weft::detail {
namespace {

constexpr int kNarrowestBar = 8;
constexpr int kWidestBar = 30;

/// Three significant digits, or all that stand before the point.
std::string rounded(double value) {
  const int decimals = value < 10 ? 2 : (value < 100 ? 1 : 0);
  std::array<char, 64> digits{};
  return {digits.data(),
          std::to_chars(digits.begin(), digits.end(), value, std::chars_format::fixed, decimals).ptr};
}

/// "0:07", "12:07" or "3:12:07".
std::string clock_text(double seconds) {
  const auto two_digits = [](int64_t value) { return concat(value < 10 ? "0" : "", value); };
  const int64_t whole = std::llround(seconds);
  if (whole < 3600) return concat(whole / 60, ':', two_digits(whole % 60));
  return concat(whole / 3600, ':', two_digits(whole / 60 % 60), ':', two_digits(whole % 60));
}

/// How many of `parts` equal parts of the work are complete.
int completed(const ProgressFigures& figures, int parts) {
  if (figures.done >= figures.total) return parts;
  return static_cast<int>(static_cast<double>(figures.done) * parts / static_cast<double>(figures.total));
}

std::string figures_text(const ProgressFigures& figures) {
  std::string text = concat(figures.done, '/', figures.total, " (", completed(figures, 100), "%)");
  if (figures.done > 0 && figures.seconds > 0) {
    const double rate = static_cast<double>(figures.done) / figures.seconds;
    text += rate >= 1 ? concat(", ", rounded(rate), "/s") : concat(", ", rounded(1 / rate), " s each");
    const auto remaining = static_cast<double>(figures.total - figures.done);
    text += remaining > 0 ? concat(", ", clock_text(remaining / rate), " left")
                          : concat(", took ", clock_text(figures.seconds));
  }
  if (!figures.status.empty()) text += concat(", ", figures.status);
  return text;
}

/// The columns to allow for the UTF-8 character that `byte` starts, and none for its other bytes.
/// Wide characters all take three bytes or more; overestimating the rest only shortens the bar.
int columns_of(char byte) {
  const auto code = static_cast<unsigned char>(byte);
  if (code >= 0xE0) return 2;
  return code >= 0x80 && code < 0xC0 ? 0 : 1;
}

int columns_of(std::string_view text) {
  int columns = 0;
  for (const char byte : text) columns += columns_of(byte);
  return columns;
}

std::string cut_to(int columns, std::string text) {
  const auto first_outside = std::ranges::find_if(text, [&](char byte) {
    columns -= columns_of(byte);
    return columns < 0;
  });
  text.erase(first_outside, text.end());
  return text;
}

/// A newline or a tab in a label or status would move the cursor off the line that is redrawn.
std::string without_controls(std::string text) {
  std::ranges::replace_if(text, [](char byte) { return static_cast<unsigned char>(byte) < ' '; }, ' ');
  return text;
}

}  // namespace

std::string progress_line(const ProgressFigures& figures) {
  return without_controls(concat(figures.label, ": ", figures_text(figures)));
}

std::string progress_bar(const ProgressFigures& figures, int columns) {
  const std::string before = concat(figures.label, " [");
  const std::string after = "] " + figures_text(figures);
  const int width = std::min(columns - columns_of(before) - columns_of(after), kWidestBar);
  if (width < kNarrowestBar) return cut_to(columns, progress_line(figures));

  std::string bar(completed(figures, width), '=');
  bar.resize(width, ' ');
  return without_controls(before + bar + after);
}

}  // namespace weft::detail
