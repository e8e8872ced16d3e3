#include "support/text_file.h"

#include <weft/core/error.h>

#include <array>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <set>
#include <system_error>

#include "support/unicode.h"

namespace support {
namespace {

namespace fs = std::filesystem;

std::string read_bytes(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::string bytes;
  std::array<char, 1 << 16> block{};
  while (file.read(block.data(), block.size()) || file.gcount() > 0) {
    bytes.append(block.data(), static_cast<size_t>(file.gcount()));
  }
  if (!file.eof()) {
    const std::string reason = std::generic_category().message(errno);
    weft::fail("cannot read '", path.string(), "': ", reason,
               "; give the path of a text file that you can read");
  }
  return bytes;
}

/// Sorted, so that a seed gives the same run on every file system.
std::set<fs::path> text_files_in(const fs::path& folder) {
  std::set<fs::path> files;
  if (!fs::is_directory(folder)) return files;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    const fs::path extension = entry.path().extension();
    if (entry.is_regular_file() && (extension == ".md" || extension == ".h" || extension == ".cpp")) {
      files.insert(entry.path());
    }
  }
  return files;
}

}  // namespace

Text read_text(const std::string& path) {
  if (std::error_code ignored; fs::is_directory(path, ignored)) {
    weft::fail("'", path, "' is a folder; give the path of one text file");
  }
  Text text{.name = path, .bytes = normalize_text(read_bytes(path))};
  if (text.bytes.empty()) weft::fail("'", path, "' is empty; give a file that holds some text");
  if (text.bytes.find('\0') != std::string::npos) {
    weft::fail("'", path,
               "' holds NUL bytes, so it is binary, compressed, or UTF-16 with no byte-order mark; "
               "give plain text, saved as UTF-8");
  }
  return text;
}

Text read_project_text() {
  const fs::path prefix = fs::read_symlink("/proc/self/exe").parent_path().parent_path();
  Text text{.name = "Weft's docs and sources"};
  for (const char* folder : {"include/weft/core", "share/doc/weft/docs", "include/weft/graph",
                             "include/weft/io", "include/weft/nn", "include/weft/optim"}) {
    for (const fs::path& file : text_files_in(prefix / folder))
      text.bytes += normalize_text(read_bytes(file));
  }
  if (text.bytes.empty()) {
    weft::fail("found none of Weft's docs and sources in '", prefix.string(),
               "', the folder above this program's; give --text FILE");
  }
  return text;
}

}  // namespace support
