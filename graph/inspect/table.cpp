#include <weft/core/text.h>
#include <weft/graph/inspect/table.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <limits>

namespace weft::detail {
namespace {

constexpr std::string_view kGap = "  ";

/// `value` in the first of `units`, each `step` times the last, in which it is under `step`.
std::string scaled_text(double value, double step, std::initializer_list<std::string_view> units) {
  const std::string_view* unit = units.begin();
  for (; value >= step && unit + 1 != units.end(); ++unit) value /= step;
  return concat(fixed_text(value, 1), ' ', *unit);
}

}  // namespace

Table::Table(std::vector<Column> columns) : columns_(std::move(columns)), rows_(1) {
  for (const Column& column : columns_) rows_.front().push_back(column.heading);
  add_rule();
}

void Table::add_row(std::vector<std::string> cells) {
  cells.resize(columns_.size());
  rows_.push_back(std::move(cells));
}

void Table::add_rule() {
  if (!rows_.back().empty()) rows_.emplace_back();
}

std::string to_string(const Table& table) {
  std::vector<size_t> widths(table.columns_.size());
  for (const auto& row : table.rows_) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }

  std::string text;
  for (const auto& row : table.rows_) {
    for (size_t i = 0; i < widths.size(); ++i) {
      const std::string cell = row.empty() ? std::string(widths[i], '-') : row[i];
      const std::string padding(widths[i] - cell.size(), ' ');
      text += table.columns_[i].align == Table::Align::left ? concat(cell, padding, kGap)
                                                            : concat(padding, cell, kGap);
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

std::string count_text(int64_t count) {
  std::string text = std::to_string(count);
  for (int64_t at = std::ssize(text) - 3; at > 0; at -= 3) text.insert(at, 1, ',');
  return text;
}

std::string bytes_text(int64_t bytes) {
  if (bytes < 1024) return concat(bytes, " B");
  return scaled_text(static_cast<double>(bytes) / 1024, 1024, {"KiB", "MiB", "GiB", "TiB"});
}

std::string seconds_text(double seconds) { return scaled_text(seconds * 1e6, 1000, {"us", "ms", "s"}); }

std::string fixed_text(double value, int decimals) {
  std::array<char, 2 * std::numeric_limits<double>::max_exponent10> digits{};
  char* const first = digits.data();
  return {first, std::to_chars(first, first + digits.size(), value, std::chars_format::fixed, decimals).ptr};
}

}  // namespace weft::detail
