#pragma once

#include <weft/core/error.h>
#include <weft/io/file_path.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace weft::detail {

/// Cells that it lacks at its end are empty.
struct TableRow {
  int64_t line = 0;
  std::vector<std::string> cells;
};

}  // namespace weft::detail

namespace weft::io {

/// A file can be read in more than one way. An option, or the change that the message suggests, settles it.
class AmbiguousTable : public Error {
 public:
  using Error::Error;
};

/// What is left unset is worked out from the file. None of it applies to JSON Lines.
struct TableOptions {
  /// Whether a row of column names comes first, below any title.
  std::optional<bool> header;
  /// Names that a header might have. A row is known for the header by them, so list those that you will ask
  /// for.
  std::vector<std::string> likely_names;
  /// Values that show a row to be data and no header.
  std::vector<std::string> likely_values;
  /// What lies between cells. A tab, a comma, a semicolon and a bar are recognised, as is a first line
  /// `sep=;`.
  std::optional<char> separator;
  /// Whether a cell that begins with a quote is enclosed in quotes. Only tab-separated files are in doubt.
  std::optional<bool> quoted;
};

/// Cells of UTF-8 text, as `load_table` found them. Rows and columns count from 0, and lines from 1.
class Table {
 public:
  int64_t rows() const { return static_cast<int64_t>(rows_.size()); }
  int64_t columns() const { return columns_; }
  /// One for each column, or none if the file has no header.
  const std::vector<std::string>& names() const { return names_; }
  /// One cell's text.
  const std::string& at(int64_t row, int64_t column) const;

  /// The column with this name, if there is one. Where no name is exactly equal, letter case does not count,
  /// nor do spaces, hyphens and underscores. Throws if two columns have the name.
  std::optional<int64_t> find_column(std::string_view name) const;
  /// The column that a user chose: by its name, or else by its position, **counting from 1**, as in "2".
  int64_t column(std::string_view name_or_position) const;

  /// The file that it was read from.
  const std::string& path() const { return path_; }
  /// The line on which a row begins.
  int64_t line(int64_t row) const;
  /// The file and the line of a row, to begin a message with: `"train.csv": line 12`.
  std::string where(int64_t row) const;
  /// Each column's position, and its name or first cell, for a message.
  std::string describe_columns() const;
  /// What was assumed, such as that a line is a title. Show these to the user.
  const std::vector<std::string>& notes() const { return notes_; }

 private:
  friend Table load_table(const FilePath& path, const TableOptions& options);
  Table() = default;

  std::string path_;
  int64_t columns_ = 0;
  std::vector<std::string> names_;
  std::vector<detail::TableRow> rows_;
  std::vector<std::string> notes_;
};

/// Reads CSV, TSV or JSON Lines, in UTF-8, UTF-16 or Windows-1252. The contents decide the format.
///
///     const io::Table table = io::load_table("clips.csv", {.likely_names = {"file_name", "transcription"}});
///     const int64_t file_name = table.column("file_name");
///     for (int64_t row = 0; row < table.rows(); ++row) load(table.at(row, file_name));
///
/// It leaves out blank rows, empty columns at the end, spaces around cells that are not quoted, and a title
/// above the table, which `notes` then mentions. Any other row that does not fit is an error that names its
/// line, and so is a table with no rows.
Table load_table(const FilePath& path, const TableOptions& options = {});

}  // namespace weft::io
