#pragma once

#include <string>
#include <string_view>

namespace support {

/// A file's bytes as UTF-8 with LF line ends and no byte-order mark. UTF-16 and UTF-32 are recognised by
/// their marks, and whatever is broken in them becomes U+FFFD. Bytes with no mark are not checked.
std::string normalize_text(std::string_view bytes);

/// `bytes` made safe for a terminal or for XML: what is not UTF-8, and control characters other than tab and
/// newline, become U+FFFD.
std::string printable(std::string_view bytes);

}  // namespace support
