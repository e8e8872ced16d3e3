#include "support/json_line.h"

#include <nlohmann/json.hpp>

namespace support {

std::string json_line(const Figures& figures) {
  using Json = nlohmann::ordered_json;
  Json object = Json::object();
  for (const Figure& figure : figures) {
    std::visit([&](const auto& value) { object[figure.name] = value; }, figure.value);
  }
  // In ASCII, so that no reader can take U+2028 or U+0085 for the end of the line.
  return object.dump(/*indent=*/-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

}  // namespace support
