#pragma once

#include <string>
#include <string_view>

namespace support {

/// `text` in quotes. If a spreadsheet would run it as a formula, an apostrophe comes first.
std::string csv_cell(std::string_view text);

/// Replaces the file atomically.
void write_csv(const std::string& path, std::string_view table);

}  // namespace support
