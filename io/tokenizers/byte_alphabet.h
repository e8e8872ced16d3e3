#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// A byte-level vocabulary spells each byte as one visible character: a space is "Ġ", for example.
namespace weft::detail::tokenizers {

std::string spelling_of(uint8_t byte);

/// The bytes that `token` spells. A token with a character from outside the alphabet stands for itself.
std::string bytes_spelled_by(std::string_view token);

}  // namespace weft::detail::tokenizers
