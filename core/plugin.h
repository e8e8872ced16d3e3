#pragma once

#include <string>
#include <string_view>

namespace weft::detail {

/// Where a library that is loaded on demand lies: beside libweft.so.
std::string plugin_path(std::string_view file_name);

}  // namespace weft::detail
