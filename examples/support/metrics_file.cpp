#include "support/metrics_file.h"

#include <weft/core/error.h>

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <filesystem>
#include <fstream>
#include <iostream>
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

std::optional<MetricsRow> parse_row(std::string_view line, size_t metrics) {
  MetricsRow row;
  const char* const end = line.data() + line.size();
  auto [next, error] = std::from_chars(line.data(), end, row.step);
  if (error != std::errc()) return std::nullopt;
  while (next != end && *next == ',') {
    double value = 0;
    const std::from_chars_result parsed = std::from_chars(next + 1, end, value);
    row.values.push_back(parsed.ec == std::errc() ? std::optional(value) : std::nullopt);
    next = parsed.ptr;
  }
  return next == end && row.values.size() == metrics ? std::optional(row) : std::nullopt;
}

/// Empty unless the file is a table with this header. It may have been through a spreadsheet.
std::optional<std::vector<MetricsRow>> read_rows(const std::string& path, const std::string& header,
                                                 size_t metrics, int64_t last_step) {
  std::ifstream file(path);
  std::string line;
  const auto next_line = [&] {
    if (!std::getline(file, line)) return false;
    if (line.starts_with("\xEF\xBB\xBF")) line.erase(0, 3);
    if (line.ends_with('\r')) line.pop_back();
    return true;
  };
  if (!next_line() || line != header) return std::nullopt;

  // A killed run may have left half a line, but only after the rows that its last checkpoint covers.
  std::vector<MetricsRow> rows;
  int64_t reached = 0;
  while (reached < last_step && next_line()) {
    if (line.empty()) continue;
    std::optional<MetricsRow> row = parse_row(line, metrics);
    if (!row && !file.eof()) return std::nullopt;
    if (!row || row->step > last_step) break;
    reached = row->step;
    rows.push_back(std::move(*row));
  }
  return rows;
}

void rename_to_free_name(const fs::path& path) {
  fs::path free = path;
  for (int64_t number = 1; fs::exists(free); ++number)
    free.replace_filename(concat(path.stem().string(), '-', number, path.extension().string()));
  fs::rename(path, free);
  std::cerr << concat("moved '", path.string(), "', which is not this run's table, to '", free.string(),
                      "'\n");
}

}  // namespace

MetricsFile::MetricsFile(std::string path, const std::vector<std::string>& metrics, int64_t last_step)
    : path_(std::move(path)) {
  std::string text = "step";
  for (const std::string& metric : metrics) text += ',' + heading(metric);
  if (auto rows = read_rows(path_, text, metrics.size(), last_step)) {
    rows_ = std::move(*rows);
  } else if (fs::exists(path_)) {
    rename_to_free_name(path_);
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
