#include <weft/io/detail/file.h>
#include <weft/io/detail/table_parts.h>
#include <weft/io/detail/text_encoding.h>
#include <weft/io/table.h>

#include <algorithm>
#include <charconv>
#include <cmath>

namespace weft::detail {

std::string prefix_of(std::string_view path) { return concat('"', printable(path), "\": "); }

std::string name_key(std::string_view name) {
  std::string key = lower_case(trimmed(name));
  std::erase_if(key, [](char letter) { return letter == ' ' || letter == '_' || letter == '-'; });
  return key;
}

std::optional<double> number_in(std::string_view cell) {
  if (cell.starts_with('+')) cell.remove_prefix(1);
  double number = 0;
  const auto [stop, error] = std::from_chars(cell.data(), cell.data() + cell.size(), number);
  if (error != std::errc() || stop != cell.data() + cell.size() || !std::isfinite(number))
    return std::nullopt;
  return number;
}

}  // namespace weft::detail

namespace weft::io {
namespace {

using detail::concat;
using detail::excerpt;
using detail::prefix_of;

detail::TableParts read_parts(const std::string& path, const TableOptions& options) {
  const detail::InputFile file(path);
  const auto [text, was_windows_1252] = detail::decode_text(file.read_text(0, file.size()));
  const std::string name = detail::lower_case(path);

  detail::TableParts parts =
      detail::looks_like_json(text) || name.ends_with(".jsonl")
          ? detail::read_json_lines(text)
          : detail::arrange_records(detail::read_records(text, options, name.ends_with(".csv")), options);
  if (parts.rows.empty()) fail(parts.names.empty() ? "it is empty" : "it has a header but no rows");
  if (was_windows_1252) parts.notes.emplace_back("it is not UTF-8, and is taken for Windows-1252");
  return parts;
}

}  // namespace

Table load_table(const FilePath& path, const TableOptions& options) {
  const std::string prefix = prefix_of(path.string());
  detail::TableParts parts;
  try {
    parts = read_parts(path.string(), options);
  } catch (const AmbiguousTable& error) {
    detail::fail_as_ambiguous("cannot read ", prefix, detail::readable(error.what()));
  } catch (const Error& error) {
    fail("cannot read ", prefix, detail::readable(error.what()));
  }

  Table table;
  table.path_ = path.string();
  table.columns_ = parts.columns;
  table.names_ = std::move(parts.names);
  table.rows_ = std::move(parts.rows);
  for (const std::string& note : parts.notes) table.notes_.push_back(prefix + note);
  return table;
}

const std::string& Table::at(int64_t row, int64_t column) const {
  if (row < 0 || row >= rows() || column < 0 || column >= columns()) {
    fail("Table: there is no cell (", row, ", ", column, ") in ", rows(), " rows of ", columns(), " columns");
  }
  static const std::string empty;
  const std::vector<std::string>& cells = rows_[row].cells;
  return column < std::ssize(cells) ? cells[column] : empty;
}

std::optional<int64_t> Table::find_column(std::string_view name) const {
  const bool is_exact = std::ranges::find(names_, name) != names_.end();
  const std::string key = detail::name_key(name);
  std::optional<int64_t> found;
  for (int64_t column = 0; column < std::ssize(names_); ++column) {
    if (is_exact ? names_[column] != name : detail::name_key(names_[column]) != key) continue;
    if (found) {
      detail::fail_as_ambiguous(prefix_of(path_), "columns ", *found + 1, " and ", column + 1,
                                " are both named ", excerpt(name), "; rename one, or choose it by position");
    }
    found = column;
  }
  return found;
}

int64_t Table::column(std::string_view name_or_position) const {
  if (const std::optional<int64_t> named = find_column(name_or_position)) return *named;
  for (int64_t column = 0; column < columns_; ++column) {
    if (name_or_position == std::to_string(column + 1)) return column;
  }
  fail(prefix_of(path_), "there is no column ", excerpt(name_or_position),
       names_.empty() ? ", and no header; choose by position from " : "; choose by name or position from ",
       describe_columns());
}

int64_t Table::line(int64_t row) const {
  if (row < 0 || row >= rows()) fail("Table: there is no row ", row, " among ", rows());
  return rows_[row].line;
}

std::string Table::where(int64_t row) const { return concat(prefix_of(path_), "line ", line(row)); }

std::string Table::describe_columns() const {
  constexpr int64_t kMostListed = 20;
  std::vector<std::string> listed;
  listed.reserve(kMostListed + 1);
  for (int64_t column = 0; column < std::min(columns_, kMostListed); ++column) {
    listed.push_back(concat(column + 1, ' ', excerpt(names_.empty() ? at(0, column) : names_[column])));
  }
  if (columns_ > kMostListed) listed.push_back(concat("and ", columns_ - kMostListed, " more"));
  return detail::join(listed);
}

}  // namespace weft::io
