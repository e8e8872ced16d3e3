#include "support/vocabulary.h"

#include <weft/core/error.h>

#include <algorithm>
#include <bitset>

#include "support/unicode.h"

namespace support {

ByteVocabulary::ByteVocabulary(std::string_view text) {
  std::bitset<256> seen;
  for (const char byte : text) seen.set(static_cast<uint8_t>(byte));
  for (size_t byte = 0; byte < seen.size(); ++byte) {
    if (seen[byte]) bytes_.push_back(static_cast<uint8_t>(byte));
  }
}

std::vector<int32_t> ByteVocabulary::encode(std::string_view text, std::string_view source) const {
  std::vector<int32_t> ids;
  ids.reserve(text.size());
  for (const char& character : text) {
    const auto byte = static_cast<uint8_t>(character);
    const auto place = std::ranges::lower_bound(bytes_, byte);
    if (place == bytes_.end() || *place != byte) {
      weft::fail(source, " holds byte ", byte, " ('", printable({&character, 1}),
                 "'), which the training text lacks; use only characters that occur there");
    }
    ids.push_back(static_cast<int32_t>(place - bytes_.begin()));
  }
  return ids;
}

std::string ByteVocabulary::decode(std::span<const int32_t> ids) const {
  std::string text;
  for (const int32_t id : ids) text += static_cast<char>(bytes_.at(id));
  return text;
}

std::string ByteVocabulary::to_json() const { return "[" + weft::detail::join(bytes_) + "]"; }

}  // namespace support
