#include <weft/io/detail/text_encoding.h>
#include <weft/io/hub.h>
#include <weft/io/hub/names.h>
#include <weft/io/hub/remote_model.h>

#include <filesystem>

namespace weft::io {
namespace {

namespace fs = std::filesystem;

/// A shard's name comes from a file that a stranger wrote.
void check_file_name(const std::string& model, std::string_view file) {
  if (!detail::is_inner_path(file)) {
    fail("hub: \"", detail::printable(file), "\" cannot be a file of \"", model,
         R"("; name a path inside the model, such as "config.json")");
  }
}

}  // namespace

ModelFiles::ModelFiles(const FilePath& name_or_folder, const HubOptions& options)
    : name_(name_or_folder.string()) {
  std::error_code error;
  if (fs::is_directory(name_, error)) return;
  const bool may_be_on_hub = detail::is_model_name(name_);
  // A program named gpt2 does not stand in the way of the model.
  if (fs::is_regular_file(name_, error) && (!may_be_on_hub || fs::path(name_).has_extension())) {
    fail("hub: \"", name_, "\" is a file; name the folder that holds the model's files");
  }
  if (!may_be_on_hub) {
    fail("hub: there is no folder \"", name_, "\", and that cannot be the name of a model; ",
         R"(name a folder, or a model such as "openai-community/gpt2")");
  }
  remote_ = std::make_shared<detail::RemoteModel>(name_, options);
}

std::string ModelFiles::path(std::string_view file) const {
  check_file_name(name_, file);
  if (auto found = remote_ ? remote_->locate(file, /*required=*/true) : find(file)) return *found;
  fail("hub: the folder \"", name_, "\" has no file \"", file,
       "\"; name a folder that holds the model's files");
}

std::optional<std::string> ModelFiles::find(std::string_view file) const {
  check_file_name(name_, file);
  if (remote_) return remote_->locate(file, /*required=*/false);
  const fs::path path = fs::path(name_) / file;
  std::error_code error;
  if (fs::is_regular_file(path, error)) return path.string();
  if (fs::is_symlink(path, error)) {
    fail("hub: \"", path.string(), "\" is a link to nothing; copy a folder out of the cache with cp -rL");
  }
  return std::nullopt;
}

}  // namespace weft::io
