#include <weft/io/detail/table_parts.h>
#include <weft/io/detail/text_encoding.h>

#include <algorithm>
#include <array>
#include <limits>
#include <map>
#include <utility>

namespace weft::detail {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

/// One way to read a file, and what speaks against it.
struct Reading {
  std::vector<Record> records;
  /// The first cell whose quotes do not close properly. It was read as plain text.
  std::optional<std::string> broken_quote;
  /// Whether a quote lies in a cell that is not enclosed, which no writer that encloses cells leaves.
  bool has_stray_quote = false;
  /// Where the first enclosed cell that spans lines begins.
  std::optional<int64_t> joining_line;
};

class Splitter {
 public:
  Splitter(std::string_view text, char separator, bool quoted)
      : rest_(text), stops_{separator, '\n'}, quoted_(quoted) {}

  Reading read(size_t most_records = std::numeric_limits<size_t>::max()) && {
    bool follows_blank = false;
    while (!rest_.empty() && reading_.records.size() < most_records) {
      Record record = take_record();
      record.follows_blank = std::exchange(follows_blank, record.cells.empty());
      if (!record.cells.empty()) reading_.records.push_back(std::move(record));
    }
    return std::move(reading_);
  }

 private:
  Record take_record() {
    Record record{.line = line_};
    for (char stop = 0; stop != '\n';) {
      std::optional<std::string> enclosed = quoted_ ? take_enclosed_cell() : std::nullopt;
      record.cells.push_back(enclosed ? std::move(*enclosed) : take_plain_cell());
      stop = rest_.empty() ? '\n' : rest_.front();
      rest_.remove_prefix(rest_.empty() ? 0 : 1);
    }
    ++line_;
    record.width = std::ssize(record.cells);
    while (!record.cells.empty() && trimmed(record.cells.back()).empty()) record.cells.pop_back();
    return record;
  }

  size_t end_of_cell(size_t from) const {
    return std::min(rest_.find_first_of(stops_.data(), from, stops_.size()), rest_.size());
  }

  std::string take_plain_cell() {
    const std::string_view cell = rest_.substr(0, end_of_cell(0));
    rest_.remove_prefix(cell.size());
    reading_.has_stray_quote |= cell.find('"') != kNowhere;
    return std::string(trimmed(cell));
  }

  std::optional<std::string> take_enclosed_cell() {
    const size_t open = rest_.substr(0, end_of_cell(0)).find_first_not_of(' ');
    if (open == kNowhere || rest_[open] != '"') return std::nullopt;

    std::string cell;
    size_t next = open + 1;
    while (true) {
      const size_t quote = rest_.find('"', next);
      if (quote == kNowhere) return broken("opens a quote that is never closed");
      cell += rest_.substr(next, quote - next);
      next = quote + 1;
      if (!rest_.substr(next).starts_with('"')) break;
      cell += rest_[next++];
    }
    const size_t end = end_of_cell(next);
    if (!trimmed(rest_.substr(next, end - next)).empty()) {
      return broken("has a cell that begins with a quote but does not end with the next one");
    }

    const int64_t line_breaks = std::ranges::count(cell, '\n');
    if (line_breaks > 0 && !reading_.joining_line) reading_.joining_line = line_;
    line_ += line_breaks;
    rest_.remove_prefix(end);
    return cell;
  }

  std::nullopt_t broken(std::string_view cause) {
    if (!reading_.broken_quote) {
      reading_.broken_quote = concat("line ", line_, ' ', cause, ", at ", excerpt(rest_),
                                     "; enclose the whole cell in quotes, and double each quote inside it");
    }
    return std::nullopt;
  }

  std::string_view rest_;
  int64_t line_ = 1;
  std::array<char, 2> stops_;
  bool quoted_;
  Reading reading_;
};

/// The share of `records` that have their usual width, or 0 if most are not divided at all.
double regularity(const std::vector<Record>& records) {
  const int64_t divided = std::ranges::count_if(records, [](const Record& one) { return one.width > 1; });
  // A title, however long, counts for little beside a table that runs on to the end.
  const bool ends_divided = records.size() > 1 && records.back().width > 1 && records.end()[-2].width > 1;
  if (divided == 0 || (2 * divided < std::ssize(records) && !ends_divided)) return 0;
  return static_cast<double>(std::ranges::count(records, usual_width(records, 2), &Record::width)) /
         static_cast<double>(records.size());
}

/// None, for a file of one column.
std::optional<char> find_separator(std::string_view text) {
  constexpr size_t kSampledRecords = 1000;
  std::optional<char> best;
  std::optional<char> rival;
  double best_regularity = 0;
  for (const char separator : {'\t', ',', ';', '|'}) {
    const Reading sample = Splitter(text, separator, true).read(kSampledRecords);
    const double found = regularity(sample.records);
    // Text is full of the others, but seldom holds tabs outside quotes.
    if (separator == '\t' && found > 0.5 && !sample.has_stray_quote) return separator;
    if (found > 0 && found == best_regularity && best != '\t') rival = separator;
    if (found > best_regularity) {
      best = separator;
      best_regularity = found;
      rival.reset();
    }
  }
  if (rival) {
    fail_as_ambiguous("both '", *best, "' and '", *rival,
                      "' divide its rows evenly; add a first line sep=", *best, " or sep=", *rival,
                      " to say which is the separator");
  }
  return best;
}

/// Whether all have one width, apart from a title that ends before `table_line`.
bool is_rectangular(const std::vector<Record>& records, std::optional<int64_t> table_line = {}) {
  const int64_t width = usual_width(records, 2);
  const auto fits = [&](const Record& record) { return record.width == width || width == 0; };
  const auto is_in_table = [&](const Record& record) { return fits(record) || record.line == table_line; };
  return std::all_of(std::ranges::find_if(records, is_in_table), records.end(), fits);
}

/// Spreadsheets enclose cells as they do in CSV. Most other writers of TSV leave the text's quotes alone.
std::vector<Record> choose_quoting(Reading quoted, Reading plain) {
  const bool plain_fits = is_rectangular(plain.records, quoted.joining_line);
  if (!plain_fits && !quoted.broken_quote && is_rectangular(quoted.records)) return std::move(quoted.records);

  const auto is_enclosed = [](const std::string& cell) {
    return cell.starts_with('"') && cell.ends_with('"');
  };
  const bool encloses_all = !plain.records.empty() && plain.records.front().cells.size() > 1 &&
                            std::ranges::all_of(plain.records.front().cells, is_enclosed);
  if (encloses_all && quoted.broken_quote) fail(*quoted.broken_quote);
  if (!encloses_all && quoted.has_stray_quote) return std::move(plain.records);

  if (!encloses_all && quoted.joining_line && plain_fits) {
    fail_as_ambiguous("the quote on line ", *quoted.joining_line,
                      " may enclose a cell of several lines, or be part of the text, as each of those lines "
                      "is a whole row; say whether cells are quoted, or save the file as CSV");
  }
  return std::move(quoted.records);
}

/// Removes Excel's first line, `sep=;`, if it is there.
std::optional<char> take_declared_separator(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  const std::string_view hint = line.substr(line.starts_with('"') ? 1 : 0);
  if (hint.size() < 5 || lower_case(hint.substr(0, 4)) != "sep=") return std::nullopt;
  const char separator = hint[4];
  if (hint.find_first_not_of(std::string{separator, '"', ' '}, 5) != kNowhere) return std::nullopt;
  text.remove_prefix(line.size());
  return separator;
}

}  // namespace

int64_t usual_width(const std::vector<Record>& records, int64_t least) {
  std::map<int64_t, int64_t> counts{{0, 0}};
  for (const Record& record : records) counts[record.width] += record.width >= least ? 1 : 0;
  int64_t usual = 0;
  for (const Record& record : records) {
    if (counts[record.width] > counts[usual]) usual = record.width;
  }
  return usual;
}

std::vector<Record> read_records(std::string_view text, const io::TableOptions& options, bool is_csv) {
  const std::optional<char> declared = take_declared_separator(text);
  std::optional<char> found = options.separator ? options.separator : declared;
  if (!found) found = find_separator(text);
  const char separator = found.value_or(is_csv ? ',' : '\t');
  if (separator == '"' || separator == '\n' || static_cast<unsigned char>(separator) >= 0x80) {
    fail("the separator must be one ASCII character, and no quote or line end");
  }

  Reading reading = Splitter(text, separator, options.quoted.value_or(true)).read();
  if (!options.quoted && separator == '\t' && text.find('"') != kNowhere) {
    return choose_quoting(std::move(reading), Splitter(text, separator, false).read());
  }
  if (reading.broken_quote) fail(*reading.broken_quote);
  return std::move(reading.records);
}

}  // namespace weft::detail
