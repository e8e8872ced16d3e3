#include "support/unicode.h"

#include <array>
#include <bit>
#include <cstdint>

namespace support {
namespace {

using namespace std::string_view_literals;

constexpr char32_t kReplacement = 0xFFFD;

bool is_high_surrogate(char32_t unit) { return unit >= 0xD800 && unit < 0xDC00; }
bool is_low_surrogate(char32_t unit) { return unit >= 0xDC00 && unit < 0xE000; }
bool is_character(char32_t code) {
  return code <= 0x10FFFF && !is_high_surrogate(code) && !is_low_surrogate(code);
}

bool is_printable(char32_t code) {
  const bool control = code < 0x20 || (code >= 0x7F && code < 0xA0);
  return control ? code == '\t' || code == '\n' : code != 0xFFFE && code != 0xFFFF;
}

int utf8_length(char32_t code) {
  if (code < 0x80) return 1;
  if (code < 0x800) return 2;
  return code < 0x10000 ? 3 : 4;
}

void append_utf8(std::string& text, char32_t code) {
  constexpr std::array<uint32_t, 4> kLeadBits{0x00, 0xC0, 0xE0, 0xF0};
  const int followers = utf8_length(code) - 1;
  text += static_cast<char>(kLeadBits[followers] | (code >> (6 * followers)));
  for (int left = followers - 1; left >= 0; --left) {
    text += static_cast<char>(0x80 | ((code >> (6 * left)) & 0x3F));
  }
}

/// Removes one character from the front of `bytes`, or one byte if no character starts there.
char32_t take_utf8(std::string_view& bytes) {
  const auto lead = static_cast<uint8_t>(bytes.front());
  bytes.remove_prefix(1);
  if (lead < 0x80) return lead;

  const int followers = std::countl_one(lead) - 1;
  if (followers < 1 || followers > 3 || std::ssize(bytes) < followers) return kReplacement;
  char32_t code = lead & (0x3F >> followers);
  for (const char follower : bytes.substr(0, followers)) {
    if ((follower & 0xC0) != 0x80) return kReplacement;
    code = (code << 6) | (follower & 0x3F);
  }
  if (!is_character(code) || utf8_length(code) != followers + 1) return kReplacement;
  bytes.remove_prefix(followers);
  return code;
}

/// UTF-16 or UTF-32. Its byte-order mark is one unit long.
struct WideEncoding {
  std::string_view mark;
  std::endian order;

  /// The unit at the front of `bytes`.
  char32_t first_unit(std::string_view bytes) const {
    const size_t size = mark.size();
    if (bytes.size() < size) return kReplacement;
    char32_t unit = 0;
    for (size_t i = 0; i < size; ++i) {
      unit = (unit << 8) | static_cast<uint8_t>(bytes[order == std::endian::big ? i : size - 1 - i]);
    }
    return unit;
  }

  std::string to_utf8(std::string_view bytes) const {
    std::string text;
    for (size_t offset = mark.size(); offset < bytes.size(); offset += mark.size()) {
      char32_t code = first_unit(bytes.substr(offset));
      if (is_high_surrogate(code)) {
        if (const char32_t low = first_unit(bytes.substr(offset + mark.size())); is_low_surrogate(low)) {
          code = 0x10000 + ((code - 0xD800) << 10) + (low - 0xDC00);
          offset += mark.size();
        }
      }
      append_utf8(text, is_character(code) ? code : kReplacement);
    }
    return text;
  }
};

// UTF-32 comes first because its little-endian mark begins with UTF-16's.
constexpr std::array<WideEncoding, 4> kWideEncodings{{{"\xFF\xFE\0\0"sv, std::endian::little},
                                                      {"\0\0\xFE\xFF"sv, std::endian::big},
                                                      {"\xFF\xFE"sv, std::endian::little},
                                                      {"\xFE\xFF"sv, std::endian::big}}};

/// CRLF and lone CR both become LF.
std::string with_lf_line_ends(std::string_view text) {
  std::string result;
  result.reserve(text.size());
  char previous = 0;
  for (const char byte : text) {
    if (byte != '\n' || previous != '\r') result += byte == '\r' ? '\n' : byte;
    previous = byte;
  }
  return result;
}

}  // namespace

std::string normalize_text(std::string_view bytes) {
  for (const WideEncoding& encoding : kWideEncodings) {
    if (bytes.starts_with(encoding.mark)) return with_lf_line_ends(encoding.to_utf8(bytes));
  }
  constexpr std::string_view kUtf8Mark = "\xEF\xBB\xBF";
  if (bytes.starts_with(kUtf8Mark)) bytes.remove_prefix(kUtf8Mark.size());
  return with_lf_line_ends(bytes);
}

std::string printable(std::string_view bytes) {
  std::string text;
  while (!bytes.empty()) {
    const char32_t code = take_utf8(bytes);
    append_utf8(text, is_printable(code) ? code : kReplacement);
  }
  return text;
}

}  // namespace support
