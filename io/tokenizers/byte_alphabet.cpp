#include <weft/io/detail/text_encoding.h>
#include <weft/io/tokenizers/byte_alphabet.h>
#include <weft/io/tokenizers/unicode.h>

#include <array>

namespace weft::detail::tokenizers {
namespace {

/// A byte that is visible in Latin-1 stands for itself, and the other 68 take U+0100 onwards.
constexpr auto kCharacters = [] {
  std::array<char32_t, 256> characters{};
  char32_t spare = 0x100;
  for (char32_t byte = 0; byte < 256; ++byte) {
    const bool visible = (byte > ' ' && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    characters[byte] = visible ? byte : spare++;
  }
  return characters;
}();

/// By character; -1 outside the alphabet.
constexpr auto kBytes = [] {
  std::array<int16_t, 256 + 68> bytes{};
  bytes.fill(-1);
  for (int16_t byte = 0; byte < 256; ++byte) bytes[kCharacters[byte]] = byte;
  return bytes;
}();

}  // namespace

std::string spelling_of(uint8_t byte) {
  std::string spelling;
  append_utf8(spelling, kCharacters[byte]);
  return spelling;
}

std::string bytes_spelled_by(std::string_view token) {
  std::string bytes;
  for (size_t position = 0; position < token.size();) {
    const char32_t character = read_character(token, position);
    if (character >= kBytes.size() || kBytes[character] < 0) return std::string(token);
    bytes += static_cast<char>(kBytes[character]);
  }
  return bytes;
}

}  // namespace weft::detail::tokenizers
