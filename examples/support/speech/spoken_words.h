#pragma once

#include <string>
#include <string_view>

namespace support {

/// `text` without what cannot be heard, for a word error rate: case is folded, apostrophes are dropped, and
/// other punctuation becomes a space. Spellings stay, so "7" is not "seven".
std::string spoken_words(std::string_view text);

}  // namespace support
