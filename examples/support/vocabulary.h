#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace support {

/// Numbers the different bytes of a text from 0, in ascending order.
class ByteVocabulary {
 public:
  explicit ByteVocabulary(std::string_view text);

  int64_t size() const { return std::ssize(bytes_); }

  /// Throws on a byte that the text lacked, calling the place where it arrived `source`.
  std::vector<int32_t> encode(std::string_view text, std::string_view source) const;
  std::string decode(std::span<const int32_t> ids) const;

  /// The byte that each id stands for, such as "[10, 32, 33]".
  std::string to_json() const;

 private:
  std::vector<uint8_t> bytes_;
};

}  // namespace support
