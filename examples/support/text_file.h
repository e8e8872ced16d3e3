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

/// Weft's documentation, with its headers where this program is installed, or all its sources where it was
/// built.
Text read_project_text();

}  // namespace support
