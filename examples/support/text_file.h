#pragma once

#include <string>

namespace support {

struct Text {
  /// What to call it in messages.
  std::string name;
  /// As `normalize_text` leaves them.
  std::string bytes;
};

/// Throws if `path` is missing, unreadable, a folder, empty or not text. It may be a pipe.
Text read_text(const std::string& path);

/// The documentation and library sources of the checkout that this program was built from.
Text read_project_text();

}  // namespace support
