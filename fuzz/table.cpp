// An input is a file of delimited text or JSON Lines, and its length chooses the options. A table that loads
// must be the same after it has been written as CSV.
#include <weft/io/labelled_text.h>
#include <weft/io/table.h>

#include <array>

#include "support.h"

namespace weft::fuzz {
namespace {

/// Takes one of `choices` by the lowest digit of `dice`, which it removes.
template <class T, size_t Count>
T choose(size_t& dice, const std::array<T, Count>& choices) {
  return choices[std::exchange(dice, dice / Count) % Count];
}

void append_quoted(std::string& csv, std::string_view cell) {
  csv += '"';
  for (const char letter : cell) csv.append(letter == '"' ? 2 : 1, letter);
  csv += "\",";
}

void check_round_trip(const io::Table& table) {
  // The last column keeps empty cells and rows from being left out, and rows from repeating the header.
  std::string csv;
  for (int64_t column = 0; column < table.columns(); ++column) csv += "name,";
  csv += "end\n";
  for (int64_t row = 0; row < table.rows(); ++row) {
    for (int64_t column = 0; column < table.columns(); ++column) {
      const std::string& cell = table.at(row, column);
      // JSON can spell these, and CSV cannot.
      if (cell.find_first_of(std::string_view("\r\0", 2)) != std::string::npos) return;
      append_quoted(csv, cell);
    }
    csv += "0\n";
  }
  const io::Table again = io::load_table(write_file("again.csv", csv), {.header = true, .separator = ','});
  require(again.rows() == table.rows(), "the rows survive a round trip");
  for (int64_t row = 0; row < table.rows(); ++row) {
    for (int64_t column = 0; column < table.columns(); ++column) {
      require(again.at(row, column) == table.at(row, column), "a cell survives a round trip");
    }
  }
}

}  // namespace

void test_one(std::string_view input) {
  constexpr std::array<std::optional<bool>, 4> kFlags{std::nullopt, std::nullopt, true, false};
  size_t dice = input.size();
  const auto file = write_file(choose(dice, std::array{"rows.csv", "rows.tsv", "rows.txt"}), input);
  const io::TableOptions options{.header = choose(dice, kFlags), .quoted = choose(dice, kFlags)};

  std::optional<io::Table> table;
  if (accepts([&] { table = io::load_table(file, options); })) check_round_trip(*table);
  accepts([&] { io::load_unlabelled_text(file, {.table = options}); });
  accepts([&] {
    const io::LabelledText text = io::load_labelled_text(file, {.table = options});
    require(text.labels.size() == text.texts.size(), "each text has a label");
    for (const int32_t label : text.labels)
      require(label < std::ssize(text.classes), "each label has a class");
  });
}

}  // namespace weft::fuzz
