#pragma once

#include <weft/io/table.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// The stages of `io::load_table`. Their errors give the line and the cause: the caller adds the file.
namespace weft::detail {

/// A row of a delimited file that is not blank, which may yet turn out to be a title or the header.
struct Record {
  int64_t line = 0;
  /// Without the empty ones at its end.
  std::vector<std::string> cells;
  /// How many cells it had with them.
  int64_t width = 0;
  bool follows_blank = false;
};

struct TableParts {
  int64_t columns = 0;
  std::vector<std::string> names;
  std::vector<TableRow> rows;
  std::vector<std::string> notes;
};

/// Finds the separator and whether cells are quoted. `is_csv` says that a file of one column is CSV, and
/// not merely lines.
std::vector<Record> read_records(std::string_view text, const io::TableOptions& options, bool is_csv);

/// The commonest width from `least` up, or 0 if there is none. Of equally common ones, the earliest.
int64_t usual_width(const std::vector<Record>& records, int64_t least);

/// Tells the title, the header and the rows apart, and checks that the rows fit.
TableParts arrange_records(std::vector<Record> records, const io::TableOptions& options);

bool looks_like_json(std::string_view text);
/// Keys are the columns' names. Null is an empty cell, and other values that are no strings are their JSON.
TableParts read_json_lines(std::string_view text);

/// What a message about the file at `path` begins with.
std::string prefix_of(std::string_view path);

/// Equal for "File name" and "file_name".
std::string name_key(std::string_view name);

/// The finite number that all of `cell` spells, if it does.
std::optional<double> number_in(std::string_view cell);

template <class... Parts>
[[noreturn]] void fail_as_ambiguous(const Parts&... parts) {
  throw io::AmbiguousTable(concat(parts...));
}

}  // namespace weft::detail
