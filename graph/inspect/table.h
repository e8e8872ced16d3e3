#pragma once

#include <cstdint>
#include <string>
#include <vector>

// Text for people to read.
namespace weft::detail {

/// Columns as wide as their widest cell, under a row of headings.
class Table {
 public:
  enum class Align : uint8_t { left, right };
  struct Column {
    std::string heading;
    Align align = Align::left;
  };

  explicit Table(std::vector<Column> columns);

  /// Cells that are left out at the end are blank.
  void add_row(std::vector<std::string> cells);
  void add_rule();

  friend std::string to_string(const Table& table);

 private:
  std::vector<Column> columns_;
  std::vector<std::vector<std::string>> rows_;  // a rule has no cells
};

/// Such as "1,234,567".
std::string count_text(int64_t count);
/// Such as "96 B" or "1.5 MiB".
std::string bytes_text(int64_t bytes);
/// Such as "12.3 us" or "1.5 s".
std::string seconds_text(double seconds);
/// With exactly this many decimals, in any locale.
std::string fixed_text(double value, int decimals);

}  // namespace weft::detail
