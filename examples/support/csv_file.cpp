#include "support/csv_file.h"

#include <weft/io/detail/file.h>
#include <weft/io/detail/naming_file.h>
#include <weft/io/detail/table_parts.h>

#include <span>

#include "support/unicode.h"

namespace support {

std::string csv_cell(std::string_view text) {
  const bool is_formula = text.find_first_of("=+-@") == 0 && !weft::detail::number_in(text);
  std::string cell = is_formula ? "\"'" : "\"";
  for (const char letter : printable(text)) cell.append(letter == '"' ? 2 : 1, letter);
  return cell + '"';
}

void write_csv(const std::string& path, std::string_view table) {
  weft::detail::naming_file("cannot write", path, [&] {
    weft::detail::AtomicFile file(path);
    file.write(std::as_bytes(std::span(table)));
    file.commit();
  });
}

}  // namespace support
