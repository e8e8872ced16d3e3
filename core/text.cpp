#include <weft/core/text.h>

#include <array>
#include <charconv>

namespace weft::detail {

std::string shortest_text(double value) {
  std::array<char, 32> digits{};
  return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr};
}

}  // namespace weft::detail
