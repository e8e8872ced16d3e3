#include <weft/io/tokenizers/unicode.h>

#include <utf8proc.h>

#include <algorithm>
#include <cstdint>

namespace weft::detail::tokenizers {
namespace {

/// The first character of some bytes.
struct Sequence {
  /// How many bytes its first byte calls for; 0 if no character begins that way.
  size_t wanted;
  /// How many bytes fit it; at least 1.
  size_t found;
};

/// utf8proc can say that a sequence is bad, but not how much of it was good.
Sequence first_sequence(std::string_view bytes) {
  const auto lead = static_cast<uint8_t>(bytes[0]);
  if (lead < 0x80) return {1, 1};
  if (lead < 0xC2 || lead > 0xF4) return {0, 1};
  const size_t wanted = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;

  // The second byte's range rules out overlong forms, surrogates and whatever lies above U+10FFFF.
  const uint8_t low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  const uint8_t high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  if (bytes.size() < 2) return {wanted, 1};
  if (const auto second = static_cast<uint8_t>(bytes[1]); second < low || second > high) return {wanted, 1};

  size_t found = 2;
  while (found < std::min(wanted, bytes.size()) && is_continuation(bytes[found])) ++found;
  return {wanted, found};
}

}  // namespace

std::string repair_utf8(std::string_view bytes) {
  std::string text;
  size_t copied = 0;
  for (size_t position = 0; position < bytes.size();) {
    const auto [wanted, found] = first_sequence(bytes.substr(position));
    if (found != wanted) {
      text += bytes.substr(copied, position - copied);
      text += "\uFFFD";
      copied = position + found;
    }
    position += found;
  }
  text += bytes.substr(copied);
  return text;
}

size_t unfinished_bytes(std::string_view bytes) {
  for (size_t count = 1; count <= std::min<size_t>(3, bytes.size()); ++count) {
    const auto [wanted, found] = first_sequence(bytes.substr(bytes.size() - count));
    if (found == count && wanted > count) return count;
  }
  return 0;
}

char32_t read_character(std::string_view text, size_t& position) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(text.data() + position);
  if (*bytes < 0x80) return text[position++];
  int32_t character = 0;
  position += utf8proc_iterate(bytes, std::ssize(text) - position, &character);
  return character;
}

char32_t read_character_before(std::string_view text, size_t& position) {
  --position;
  while (is_continuation(text[position])) --position;
  size_t start = position;
  return read_character(text, start);
}

bool is_white_space(char32_t character) {
  if (character <= 0x85) return character == ' ' || character == 0x85 || (character >= 9 && character <= 13);
  const utf8proc_category_t category = utf8proc_category(character);
  return category == UTF8PROC_CATEGORY_ZS || category == UTF8PROC_CATEGORY_ZL ||
         category == UTF8PROC_CATEGORY_ZP;
}

}  // namespace weft::detail::tokenizers
