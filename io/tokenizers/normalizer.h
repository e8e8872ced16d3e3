#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace weft::detail::tokenizers {

/// One pass over a text's characters.
enum class Normalization : uint8_t {
  nfc,
  nfd,
  nfkc,
  nfkd,
  /// Character by character, so a final sigma gets no special form.
  lowercase,
  /// Categories Mn, Mc and Me.
  drop_marks,
  /// Category Mn alone, which is what BERT means by accents.
  drop_nonspacing_marks,
  /// Drops U+FFFD and control, format and private-use characters, and turns white space into spaces.
  clean,
  /// Puts a space on both sides of each CJK ideograph.
  space_ideographs,
  strip_left,
  strip_right,
};

using Normalizer = std::vector<Normalization>;

/// `text` is valid UTF-8.
std::string normalize(std::string text, const Normalizer& normalizer);

}  // namespace weft::detail::tokenizers
