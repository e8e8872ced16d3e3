#include <weft/core/error.h>
#include <weft/io/detail/file.h>
#include <weft/io/detail/naming_file.h>
#include <weft/io/tokenizers/description.h>

#include <filesystem>
#include <system_error>
#include <utility>

namespace weft::io {
namespace {

using namespace detail::tokenizers;

Json to_json(const AddedToken& token) {
  return {{"content", token.content},         {"special", token.special}, {"normalized", token.normalized},
          {"single_word", token.single_word}, {"lstrip", token.lstrip},   {"rstrip", token.rstrip}};
}

Json tokenizer_json(const detail::TokenizerImpl& impl) {
  Json pipeline = Json::parse(impl.pipeline_json);
  pipeline["version"] = "1.0";
  Json& added = pipeline["added_tokens"] = Json::array();
  for (const auto& [id, token] : impl.tokens.added) added.emplace_back(to_json(token))["id"] = id;

  Json& model = pipeline["model"];
  const auto* byte_pairs = std::get_if<BytePairs>(&impl.model);
  model["type"] = byte_pairs != nullptr ? "BPE" : "WordPiece";
  Json& vocabulary = model["vocab"] = Json::object();
  for (const auto& [token, id] : impl.tokens.of_model.ids()) vocabulary[token] = id;
  if (byte_pairs != nullptr) {
    Json& merges = model["merges"] = Json::array();
    for (const auto& [left, right] : byte_pairs->merges(impl.tokens.of_model)) {
      merges.push_back(Json::array({left, right}));
    }
  }
  return pipeline;
}

Json config_json(const detail::TokenizerImpl& impl) {
  Json config = Json::parse(impl.config_json);
  // These name files that are not being saved.
  for (const char* key : {"auto_map", "name_or_path", "special_tokens_map_file", "tokenizer_file"}) {
    config.erase(key);
  }
  if (member(config, "tokenizer_class").is_null()) {
    // The class that takes tokenizer.json as it stands.
    config["tokenizer_class"] = "PreTrainedTokenizerFast";
    if (std::holds_alternative<WordPiece>(impl.model)) {
      config.emplace("model_input_names", Json::array({"input_ids", "token_type_ids", "attention_mask"}));
    }
  }
  // While this member is there, no older special_tokens_map.json or added_tokens.json in the folder is read.
  Json& added = config["added_tokens_decoder"] = Json::object();
  for (const auto& [id, token] : impl.tokens.added) added[std::to_string(id)] = to_json(token);
  return config;
}

void write(detail::AtomicFile& file, const Json& json) {
  const std::string text = json.dump(2) + '\n';
  file.write(std::as_bytes(std::span(text)));
}

}  // namespace

void Tokenizer::save_pretrained(const FilePath& folder) const {
  detail::naming_file("Tokenizer: cannot save to", folder, [&] {
    std::error_code error;
    std::filesystem::create_directories(folder.string(), error);
    if (error) fail(error.message());
    // Both are written before either is replaced, so a full disk leaves the old pair.
    detail::AtomicFile pipeline(folder.string() + "/tokenizer.json");
    detail::AtomicFile config(folder.string() + "/tokenizer_config.json");
    write(pipeline, tokenizer_json(*impl_));
    write(config, config_json(*impl_));
    pipeline.commit();
    config.commit();
  });
}

}  // namespace weft::io
