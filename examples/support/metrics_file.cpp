#include "support/metrics_file.h"

#include <weft/core/error.h>

#include <fcntl.h>
#include <strings.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>
#include <system_error>

namespace support {
namespace {

namespace fs = std::filesystem;
using weft::detail::concat;

/// Quoted if need be, and never a spreadsheet's formula.
std::string heading(std::string name) {
  if (name.find_first_of("=+-@\t\r") == 0) name.insert(0, "'");
  if (name.find_first_of(",\"\r\n") == std::string::npos) return name;
  std::string quoted = "\"";
  for (const char c : name) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

std::string line_of(const MetricsRow& row) {
  std::string line = std::to_string(row.step);
  for (const std::optional<double>& value : row.values) line += value ? concat(',', *value) : ",";
  return line + '\n';
}

using Cells = std::vector<std::string>;

/// Without their quotes and outer spaces, and without the empty cells at the end.
Cells cells_of(std::string_view line, char separator) {
  Cells cells(1);
  bool is_quoted = false;
  for (size_t i = 0; i < line.size(); ++i) {
    if (line[i] == '"' && !(is_quoted && line.substr(i).starts_with("\"\""))) {
      is_quoted = !is_quoted;
    } else if (line[i] == separator && !is_quoted) {
      cells.emplace_back();
    } else {
      cells.back() += line[i];
      if (line[i] == '"') ++i;
    }
  }
  for (std::string& cell : cells)
    cell.erase(cell.find_last_not_of(' ') + 1).erase(0, cell.find_first_not_of(' '));
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  return cells;
}

/// For each of `wanted`, its place in `found`. A column of the user's own would be lost in rewriting the
/// file.
std::vector<size_t> match_columns(const Cells& wanted, const Cells& found) {
  std::vector<size_t> places;
  for (const std::string& name : wanted) {
    const auto place = std::ranges::find_if(
        found, [&](const std::string& other) { return strcasecmp(name.c_str(), other.c_str()) == 0; });
    if (place == found.end() || found.size() != wanted.size())
      weft::fail("its first line is not the columns ", weft::detail::join(wanted));
    places.push_back(place - found.begin());
  }
  return places;
}

template <class Number>
Number parse_number(const std::string& cell) {
  Number number{};
  const auto [end, error] = std::from_chars(cell.data(), cell.data() + cell.size(), number);
  if (error != std::errc() || end != cell.data() + cell.size()) weft::fail("a cell is not a plain number");
  return number;
}

MetricsRow parse_row(Cells cells, const std::vector<size_t>& places) {
  if (cells.size() > places.size()) weft::fail("a row has more cells than there are columns");
  cells.resize(places.size());
  MetricsRow row{.step = parse_number<int64_t>(cells[places.front()])};
  for (const size_t place : std::span(places).subspan(1))
    row.values.push_back(cells[place].empty() ? std::nullopt
                                              : std::optional(parse_number<double>(cells[place])));
  return row;
}

/// Throws unless the file is a table with this header. It may have been through a spreadsheet.
std::vector<MetricsRow> read_rows(const std::string& path, const std::string& header, int64_t last_step) {
  std::ifstream file(path);
  std::string text(std::istreambuf_iterator<char>(file), {});
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  std::ranges::replace(text, '\r', '\n');
  std::istringstream lines(text);
  std::string line;
  std::getline(lines, line);
  const size_t first_separator = line.find_first_of(",;\t");
  const char separator = first_separator == std::string::npos ? ',' : line[first_separator];
  const std::vector<size_t> places = match_columns(cells_of(header, ','), cells_of(line, separator));

  // A killed run may have left half a line, but only after the rows that its last checkpoint covers.
  std::vector<MetricsRow> rows;
  for (int64_t reached = 0; reached < last_step && std::getline(lines, line);) {
    if (separator == ';') std::ranges::replace(line, ',', '.');  // where the comma is the decimal mark
    Cells cells = cells_of(line, separator);
    if (cells.empty()) continue;
    MetricsRow row = parse_row(std::move(cells), places);
    if (row.step > last_step || (row.step <= reached && lines.eof())) break;
    if (row.step <= reached) weft::fail("its steps are out of order");
    reached = row.step;
    rows.push_back(std::move(row));
  }
  return rows;
}

void set_aside(const fs::path& path, std::string_view reason) {
  fs::path free = path;
  for (int64_t number = 1; fs::exists(free); ++number)
    free.replace_filename(concat(path.stem().string(), '-', number, path.extension().string()));
  fs::rename(path, free);
  std::cerr << concat("moved '", path.string(), "' to '", free.string(), "' and began a new table: ", reason,
                      '\n');
}

}  // namespace

MetricsFile::MetricsFile(std::string path, const std::vector<std::string>& metrics, int64_t last_step)
    : path_(std::move(path)) {
  std::string text = "step";
  for (const std::string& metric : metrics) text += ',' + heading(metric);
  try {
    if (fs::exists(path_)) rows_ = read_rows(path_, text, last_step);
  } catch (const weft::Error& error) {
    set_aside(path_, error.what());
  }

  text += '\n';
  for (const MetricsRow& row : rows_) text += line_of(row);
  try {
    weft::detail::AtomicFile file(path_);
    file.write(std::as_bytes(std::span(text)));
    file.commit();
  } catch (const weft::Error& error) {
    weft::fail("cannot write '", path_, "': ", error.what());
  }
  if (file_.emplace(open(path_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC)).number() < 0) fail_to_write();
}

void MetricsFile::add(MetricsRow row) {
  const std::string line = line_of(row);
  for (std::string_view rest = line; !rest.empty();) {
    const ssize_t count = write(file_->number(), rest.data(), rest.size());
    if (count < 0) fail_to_write();
    rest.remove_prefix(count);
  }
  rows_.push_back(std::move(row));
}

void MetricsFile::sync() const {
  if (fsync(file_->number()) != 0) fail_to_write();
}

void MetricsFile::fail_to_write() const {
  weft::fail("cannot write '", path_, "': ", std::generic_category().message(errno));
}

}  // namespace support
