#include <weft/core/error.h>
#include <weft/io/hub.h>

#include <filesystem>

namespace weft::io {

ModelFiles::ModelFiles(const FilePath& name_or_folder, const HubOptions& /*options*/)
    : name_(name_or_folder.string()) {
  std::error_code error;
  if (!std::filesystem::is_directory(name_, error)) fail("hub: there is no folder \"", name_, '"');
}

std::string ModelFiles::path(std::string_view file) const {
  if (auto found = find(file)) return *found;
  fail("hub: the folder \"", name_, "\" has no file \"", file, '"');
}

std::optional<std::string> ModelFiles::find(std::string_view file) const {
  const std::filesystem::path path = std::filesystem::path(name_) / file;
  std::error_code error;
  if (!std::filesystem::is_regular_file(path, error)) return std::nullopt;
  return path.string();
}

}  // namespace weft::io
