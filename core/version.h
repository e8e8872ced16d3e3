#pragma once

#include <string_view>

/// The release that these headers belong to. CMake takes the project's version from here.
#define WEFT_VERSION_MAJOR 0
#define WEFT_VERSION_MINOR 1
#define WEFT_VERSION_PATCH 0

namespace weft {

/// The release of the library that is running, such as "0.1.0".
std::string_view version();

}  // namespace weft
