#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace weft::detail::tokenizers {

/// `bytes` with U+FFFD for each longest run that begins a character but does not finish it, and for each byte
/// that begins none. Python and Rust replace in the same way.
std::string repair_utf8(std::string_view bytes);

/// How many bytes at the end of `bytes` begin a character that more bytes could finish.
size_t unfinished_bytes(std::string_view bytes);

// The rest take valid UTF-8.

inline bool is_continuation(char byte) { return (byte & 0xC0) == 0x80; }

/// The character at `position`, which moves past it.
char32_t read_character(std::string_view text, size_t& position);
/// The character that ends at `position`, which moves to its start.
char32_t read_character_before(std::string_view text, size_t& position);

/// Unicode's White_Space property.
bool is_white_space(char32_t character);

}  // namespace weft::detail::tokenizers
