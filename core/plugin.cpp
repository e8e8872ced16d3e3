#include <weft/core/plugin.h>

#include <dlfcn.h>

namespace weft::detail {

std::string plugin_path(std::string_view file_name) {
  static const char in_this_library = 0;
  Dl_info own{};
  dladdr(&in_this_library, &own);
  const std::string path = own.dli_fname;
  return path.substr(0, path.rfind('/') + 1).append(file_name);
}

}  // namespace weft::detail
