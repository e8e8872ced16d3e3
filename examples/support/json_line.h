#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

namespace support {

struct Figure {
  std::string name;
  std::variant<int64_t, double, std::string> value;
};

using Figures = std::vector<Figure>;

/// One JSON object on one line, its keys in the order given. It is valid whatever the figures hold: NaN and
/// infinities become null, and bytes that are not UTF-8 become U+FFFD.
std::string json_line(const Figures& figures);

}  // namespace support
