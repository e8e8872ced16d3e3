#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace weft::detail::tokenizers {

/// Turns tokens back into text, one at a time.
struct Decoder {
  enum class Kind : uint8_t {
    /// Puts a space between tokens.
    spaces,
    /// The same, but joins a token that begins with `prefix` to the one before.
    word_piece,
    byte_level,
  };

  Kind kind = Kind::spaces;
  std::string prefix;
  /// For `word_piece`: leaves out the space before a token such as "." or "n't".
  bool cleans_up = false;

  /// The bytes that `token` adds to the text, which need not be whole characters.
  std::string bytes_of(std::string_view token, bool is_first) const;
};

/// Closes up English punctuation and contractions in a whole text: `clean_up_tokenization_spaces`.
void close_up_punctuation(std::string& text);

}  // namespace weft::detail::tokenizers
