#pragma once

#include <string>
#include <string_view>

namespace weft::detail {

/// What came of loading one of Weft's own libraries on demand. They lie beside libweft.so.
struct Plugin {
  std::string path;
  /// False if this build of Weft has no such library.
  bool exists = false;
  /// Null if it could not be loaded; `error` then has the system's reason.
  void* entry = nullptr;
  std::string error;
};

/// Where `file_name` would lie, in the folder of libweft.so.
std::string plugin_path(std::string_view file_name);

/// Loads `file_name` for good, and finds the function `entry_name` in it. With `shares_symbols`, libraries
/// that are loaded later can use its symbols and those of what it links.
Plugin load_plugin(std::string_view file_name, const char* entry_name, bool shares_symbols = false);

}  // namespace weft::detail
