#include <weft/core/plugin.h>

#include <dlfcn.h>
#include <unistd.h>

namespace weft::detail {

std::string plugin_path(std::string_view file_name) {
  static const char in_this_library = 0;
  Dl_info own{};
  dladdr(&in_this_library, &own);
  const std::string path = own.dli_fname;
  return path.substr(0, path.rfind('/') + 1).append(file_name);
}

Plugin load_plugin(std::string_view file_name, const char* entry_name, bool shares_symbols) {
  Plugin plugin{.path = plugin_path(file_name)};
  plugin.exists = access(plugin.path.c_str(), F_OK) == 0;
  void* library = dlopen(plugin.path.c_str(), RTLD_NOW | (shares_symbols ? RTLD_GLOBAL : RTLD_LOCAL));
  if (library != nullptr) plugin.entry = dlsym(library, entry_name);
  // NOLINTNEXTLINE(concurrency-mt-unsafe): each thread has its own message
  if (plugin.entry == nullptr) plugin.error = dlerror();
  return plugin;
}

}  // namespace weft::detail
