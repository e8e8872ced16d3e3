#include <weft/io/detail/table_parts.h>
#include <weft/io/detail/text_encoding.h>

#include <algorithm>
#include <set>
#include <span>

namespace weft::detail {
namespace {

using Records = std::span<const Record>;

/// No more than this many rows above a table are taken for its title.
constexpr size_t kLongestTitle = 30;

std::string_view cell_of(const Record& record, size_t column) {
  return column < record.cells.size() ? trimmed(record.cells[column]) : "";
}

int64_t filled_cells(const Record& record) {
  return std::ranges::count_if(record.cells, [](const std::string& cell) { return !cell.empty(); });
}

std::string quote(const Record& record) {
  return concat("line ", record.line, " (", excerpt(join(record.cells)), ')');
}

bool is_comment(const Record& record) { return record.cells.front().starts_with("# "); }

/// The records below `index`, to be compared with it column by column. That is all of them, unless it is so
/// much wider than they are that the work would outgrow the file.
Records evidence_below(Records records, size_t index) {
  int64_t cells = 1 << 16;
  for (const Record& record : records) cells += record.width;
  const Records below = records.subspan(index + 1);
  return below.first(std::min<size_t>(below.size(), cells / records[index].cells.size()));
}

bool recurs(std::string_view value, size_t column, Records below) {
  return !value.empty() &&
         std::ranges::any_of(below, [&](const Record& record) { return cell_of(record, column) == value; });
}

/// The record that has some of `likely_names`, if all above it can be a title.
std::optional<size_t> find_named_header(Records records, const std::vector<std::string>& likely_names,
                                        int64_t least_cells) {
  std::set<std::string> keys;
  for (const std::string& name : likely_names) keys.insert(name_key(name));

  for (size_t index = 0; index < std::min(records.size(), kLongestTitle + 1); ++index) {
    const Record& record = records[index];
    const Records below = evidence_below(records, index);
    int64_t matches = 0;
    bool is_value = false;  // as the label "review" is
    for (size_t column = 0; column < record.cells.size(); ++column) {
      if (!keys.contains(name_key(record.cells[column]))) continue;
      ++matches;
      is_value |= recurs(cell_of(record, column), column, below);
    }
    if (matches == 0 || (matches == 1 && is_value) || filled_cells(record) < least_cells) continue;

    const Records above = records.first(index);
    const auto like_a_row = std::ranges::find_if(above, [&](const Record& other) {
      return filled_cells(other) >= filled_cells(record) && !is_comment(other);
    });
    if (like_a_row == above.end() || (matches > 1 && record.follows_blank)) return index;
    if (matches > 1) {
      fail_as_ambiguous(
          quote(record), " looks like the header, but ", quote(*like_a_row),
          " above it looks like a row; move the header up, or put a blank line below the title");
    }
  }
  return std::nullopt;
}

/// As in ".wav": a short end that begins with a point.
std::string_view extension_of(std::string_view cell) {
  const size_t point = cell.rfind('.');
  const size_t length = point == std::string_view::npos ? 0 : cell.size() - point;
  return length >= 3 && length <= 5 ? cell.substr(point) : "";
}

/// Whether a column holds a few values many times over, as one of classes does.
bool holds_classes(size_t column, Records records) {
  constexpr size_t kLeastRowsPerClass = 10;
  std::set<std::string_view> values;
  for (const Record& record : records) values.insert(cell_of(record, column));
  return values.size() > 1 && records.size() >= kLeastRowsPerClass * values.size();
}

/// Whether `first` differs in kind from what is `below` it. Throws unless the evidence is all on one side.
bool is_header(const Record& first, Records below, const std::vector<std::string>& likely_values) {
  constexpr int64_t kMostSpacesInName = 4;
  bool like_names = false;
  bool like_values = false;
  bool above_classes = false;
  bool has_sentence = false;
  bool counts_columns = true;  // pandas writes 0,1,2 above columns that have no names
  for (size_t column = 0; column < first.cells.size(); ++column) {
    const std::string_view cell = cell_of(first, column);
    const bool above_numbers = !below.empty() && std::ranges::all_of(below, [&](const Record& record) {
      return number_in(cell_of(record, column)).has_value();
    });
    const bool above_files = !below.empty() && !extension_of(cell_of(below[0], column)).empty() &&
                             extension_of(cell) == extension_of(cell_of(below[0], column));
    counts_columns &= cell == std::to_string(column);
    has_sentence |= std::ranges::count(cell, ' ') > kMostSpacesInName;
    above_classes |= !cell.empty() && holds_classes(column, below);
    like_names |= above_numbers && !cell.empty() && !number_in(cell);
    like_values |= number_in(cell) || above_files || recurs(cell, column, below) ||
                   std::ranges::find(likely_values, cell) != likely_values.end();
  }
  if (like_values && !like_names && !counts_columns) return false;
  if ((like_names || above_classes) && !like_values && !has_sentence) return true;
  fail_as_ambiguous(quote(first),
                    " could be a header or the first row; say whether there is a header, or give the file "
                    "one with the usual names");
}

struct Layout {
  size_t title_records = 0;
  bool has_header = false;
};

Layout find_layout(const std::vector<Record>& records, const io::TableOptions& options,
                   std::vector<std::string>& notes) {
  const auto is_wide = [](const Record& record) { return filled_cells(record) > 1; };
  const bool is_one_column = !is_wide(records.back()) && usual_width(records, 1) == 1;
  if (options.header.value_or(true)) {
    const auto named = find_named_header(records, options.likely_names, is_one_column ? 1 : 2);
    if (named) return {*named, true};
  }

  const int64_t width = usual_width(records, 2);
  const auto body = std::ranges::find_if(records, [&](const Record& record) {
    return is_wide(record) && (record.width == width || !is_comment(record));
  });
  if (is_one_column || body == records.end()) return {0, options.header.value_or(false)};

  const Records above(records.begin(), body);
  const bool has_header =
      options.header ? *options.header
                     : is_header(*body, evidence_below(records, above.size()), options.likely_values);
  if (has_header && !options.header) notes.push_back(concat(quote(*body), " is taken for the header"));
  // With no header below it, a short line may just as well be a row that lacks a cell.
  const bool is_set_apart = has_header || body->follows_blank || std::ranges::all_of(above, is_comment);
  if (!above.empty() && (!is_set_apart || above.size() > kLongestTitle)) {
    fail_as_ambiguous(quote(above.back()),
                      " could be a title or a row that lacks a cell; complete it, remove it, or put a blank "
                      "line below it");
  }
  return {above.size(), has_header};
}

void check_fit(const Record& record, int64_t columns) {
  const int64_t cells = std::ssize(record.cells);
  if (cells > columns) {
    fail(quote(record), " has ", cells, " cells, but the table has ", columns,
         columns == 1 ? " column" : " columns", "; enclose a cell that holds the separator in quotes");
  }
  if (record.width < columns) {
    fail(quote(record), " has only ", record.width, " of the table's ", columns,
         " cells; complete or remove it, or enclose a cell that spans lines in quotes");
  }
}

}  // namespace

TableParts arrange_records(std::vector<Record> records, const io::TableOptions& options) {
  TableParts table;
  if (records.empty()) return table;
  const Layout layout = find_layout(records, options, table.notes);
  for (const Record& record : Records(records).first(layout.title_records)) {
    table.notes.push_back(concat(quote(record), " is taken for a title and left out"));
  }
  records.erase(records.begin(), records.begin() + static_cast<int64_t>(layout.title_records));

  if (layout.has_header) {
    table.names = records.front().cells;
    table.columns = std::ssize(table.names);
  } else {
    const int64_t width = usual_width(records, 1);
    for (const Record& record : records) {
      if (record.width == width) table.columns = std::max<int64_t>(table.columns, std::ssize(record.cells));
    }
  }
  for (Record& record : std::span(records).subspan(layout.has_header ? 1 : 0)) {
    check_fit(record, table.columns);
    if (table.columns > 1 && record.cells == table.names) {
      fail(quote(record), " repeats the header, as when files are joined; remove it");
    }
    table.rows.push_back({record.line, std::move(record.cells)});
  }
  return table;
}

}  // namespace weft::detail
