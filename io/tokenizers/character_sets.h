#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

// Hugging Face's library classes characters by Unicode 8 and normalizes them by Unicode 9. The newer tables
// of utf8proc and PCRE2 would give other ids for about 800 characters.
namespace weft::detail::tokenizers {

struct CharacterSet {
  /// Ascending, in pairs: the first character of a range, and the first after it.
  std::span<const int32_t> bounds;

  bool operator()(int32_t character) const {
    if (character < bounds.front()) return false;
    return (std::ranges::upper_bound(bounds, character) - bounds.begin()) % 2 == 1;
  }
};

/// Categories Mn, Mc and Me.
CharacterSet marks();
/// Category Mn.
CharacterSet nonspacing_marks();
/// U+FFFD and categories Cc, Cf and Co, except for tab, line feed and carriage return.
CharacterSet unwanted_characters();
/// Category P and every ASCII sign, although Unicode calls $, + and others symbols.
CharacterSet punctuation();
/// The characters that only a later Unicode can decompose.
CharacterSet late_composites();

}  // namespace weft::detail::tokenizers
