#include <weft/io/detail/text_encoding.h>
#include <weft/io/hub.h>
#include <weft/io/tokenizers/description.h>

#include <utility>

namespace weft::io {
namespace {

using namespace detail::tokenizers;

Description describe(const std::string& tokenizer_json, Json config) {
  Description description;
  description.config = std::move(config);
  description.pipeline = read_tokenizer_json(tokenizer_json, description.tokens.of_model, description.merges);
  settle_added_tokens(description);
  return description;
}

std::shared_ptr<const detail::TokenizerImpl> load(const std::string& name,
                                                  detail::FunctionRef<Description()> read) {
  try {
    Description description = read();
    settle_settings(description);
    return std::make_shared<const detail::TokenizerImpl>(build(std::move(description)));
  } catch (const HubUnavailable&) {
    throw;  // callers tell it apart by its type, and it names the model already
  } catch (const Error& error) {
    fail("Tokenizer: cannot load \"", name, "\": ", detail::readable(error.what()));
  }
}

}  // namespace

Tokenizer Tokenizer::from_pretrained(const FilePath& name_or_folder) {
  return from_pretrained(ModelFiles(name_or_folder));
}

Tokenizer Tokenizer::from_pretrained(const ModelFiles& files) {
  // The hub's own errors, such as an unknown model, name the model already.
  const std::optional<std::string> path = files.find("tokenizer.json");
  return Tokenizer(load(files.name(), [&] {
    Json config = read_config(files);
    return path ? describe(*path, std::move(config)) : read_vocabulary_files(files, std::move(config));
  }));
}

Tokenizer Tokenizer::from_file(const FilePath& path) {
  return Tokenizer(load(path.string(), [&] { return describe(path.string(), Json::object()); }));
}

}  // namespace weft::io
