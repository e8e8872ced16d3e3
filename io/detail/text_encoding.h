#pragma once

#include <string>
#include <string_view>

namespace weft::detail {

void append_utf8(std::string& text, char32_t code);

/// A file's bytes as UTF-8 with LF line ends and no byte-order mark. UTF-16 and UTF-32 are recognised by
/// their marks, and whatever is broken in them becomes U+FFFD. Bytes with no mark are not checked.
std::string normalize_text(std::string_view bytes);

struct DecodedText {
  std::string text;
  bool was_windows_1252 = false;
};

/// Like `normalize_text`, but the result is valid UTF-8 with nothing replaced: bytes that cannot be UTF-8 are
/// read as Windows-1252 if they look like it. Anything else throws, with the line and the cause alone.
DecodedText decode_text(std::string_view bytes);

/// `bytes` made safe for a terminal or for XML: what is not UTF-8, and control characters other than tab and
/// newline, become U+FFFD.
std::string printable(std::string_view bytes);

/// The message of an error about a file, which may quote any amount of it: `printable`, and with the middle
/// left out if it is long.
std::string readable(std::string_view message);

/// The start of `text` in quotes and on one line, for a message.
std::string excerpt(std::string_view text);

/// `text` less the spaces, tabs and no-break spaces at its ends.
std::string_view trimmed(std::string_view text);

/// `text` with A to Z in lower case.
std::string lower_case(std::string_view text);

}  // namespace weft::detail
