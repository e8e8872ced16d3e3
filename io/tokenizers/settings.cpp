#include <weft/core/error.h>
#include <weft/io/hub.h>
#include <weft/io/tokenizers/description.h>

#include <charconv>
#include <map>
#include <set>
#include <utility>

namespace weft::detail::tokenizers {
namespace {

constexpr std::string_view kAddedTokens = "added_tokens_decoder";

/// The members of `config` that name a special token: the roles first, then any lists.
std::vector<Json*> special_tokens_in(Json& config) {
  std::vector<Json*> tokens;
  for (const Role& role : kRoles) {
    if (!member(config, role.key).is_null()) tokens.push_back(&config[role.key]);
  }
  for (const std::string_view key : {"additional_special_tokens", "extra_special_tokens"}) {
    if (member(config, key).is_null()) continue;
    for (Json& token : config[key]) tokens.push_back(&token);
  }
  return tokens;
}

AddedToken to_added_token(const Json& token, bool special_by_default) {
  static const Json no_options;
  const Json& options = token.is_object() ? token : no_options;
  const bool special = flag_member(options, "special", special_by_default);
  return {.content = content_of(token),
          .special = special,
          .normalized = flag_member(options, "normalized", !special),
          .single_word = flag_member(options, "single_word", false),
          .lstrip = flag_member(options, "lstrip", false),
          .rstrip = flag_member(options, "rstrip", false)};
}

/// By the ids that the files give them.
std::map<int32_t, AddedToken> listed_tokens(const Description& description) {
  std::map<int32_t, AddedToken> listed;
  for (const Json& token : list_member(description.pipeline, "added_tokens")) {
    listed[to_index(member(token, "id"), "id")] = to_added_token(token, false);
  }
  for (const auto& [key, token] : object_member(description.config, kAddedTokens)) {
    int32_t id = 0;
    const auto [end, error] = std::from_chars(key.data(), key.data() + key.size(), id);
    if (error != std::errc() || end != key.data() + key.size()) {
      fail('"', kAddedTokens, "\" should have ids as its keys, not \"", key, '"');
    }
    // A bare string comes from added_tokens.json, which knows less than tokenizer.json.
    if (token.is_object() || !listed.contains(id)) listed[id] = to_added_token(token, false);
  }
  return listed;
}

/// As in Hugging Face's library, a token keeps the id that it has, and a new one takes the next.
void add(AddedToken token, Tokens& tokens) {
  if (token.content.empty()) return;
  const std::optional<int32_t> known = tokens.id_of(token.content);
  token.id = known.value_or(tokens.size());
  if (!known) tokens.beyond_model.add(token.content, token.id);
  AddedToken& entry = tokens.added[token.id];
  entry = std::move(token);
}

/// transformers keeps each model's defaults in its code, so older files leave roles unsaid.
void fill_roles_by_convention(Json& config, const std::map<int32_t, AddedToken>& listed) {
  std::set<std::string_view> specials;
  for (const auto& [id, token] : listed) {
    if (token.special && !token.content.empty()) specials.insert(token.content);
  }
  for (const Role& role : kRoles) {
    for (const std::string_view spelling : role.conventions) {
      if (!config.contains(role.key) && specials.contains(spelling)) config[role.key] = spelling;
    }
  }
}

/// Makes one setting of the config and one of a stage agree. The config's prevails if `prevails`.
void agree(Json& config, std::string_view config_key, Json& stage, std::string_view stage_key,
           bool prevails) {
  if (prevails && !member(config, config_key).is_null()) {
    stage[stage_key] = flag_member(config, config_key, false);
  } else if (stage.contains(stage_key)) {
    config[config_key] = stage[stage_key];
  }
}

/// Stored truncation and padding are not applied, but they do say which side.
void keep_stored_side(Description& description, std::string_view stage, std::string_view config_key) {
  if (text_member(member(description.pipeline, stage), "direction") == "Left") {
    description.config.emplace(config_key, "left");
  }
  description.pipeline[stage] = nullptr;
}

}  // namespace

std::string content_of(const Json& token) {
  return token.is_string() ? token.get<std::string>() : text_member(token, "content");
}

Json read_config(const io::ModelFiles& files) {
  const auto read = [&](std::string_view name) {
    const std::optional<std::string> path = files.find(name);
    return path ? read_json_object(*path) : Json::object();
  };
  Json config = read("tokenizer_config.json");
  if (config.contains(kAddedTokens)) return config;

  config.update(read("special_tokens_map.json"));
  object_member(config, kAddedTokens);  // throws unless more can be put in it
  const Json added = read("added_tokens.json");
  for (const auto& [content, id] : added.items()) {
    config[kAddedTokens][std::to_string(to_index(id, content))] = content;
  }
  return config;
}

void settle_added_tokens(Description& description) {
  Json& config = description.config;
  Tokens& tokens = description.tokens;
  const std::map<int32_t, AddedToken> listed = listed_tokens(description);
  if (const Json& stored = member(member(description.pipeline, "padding"), "pad_token"); !stored.is_null()) {
    config.emplace("pad_token", stored);
  }
  fill_roles_by_convention(config, listed);

  for (const auto& [id, token] : listed) add(token, tokens);
  for (Json* token : special_tokens_in(config)) {
    AddedToken special = to_added_token(*token, true);
    special.special = true;
    *token = special.content;
    // The list of added tokens has the last word on those that it knows to be special.
    const std::optional<int32_t> id = tokens.id_of(special.content);
    if (!id || !tokens.is_special(*id)) add(std::move(special), tokens);
  }
  description.pipeline.erase("added_tokens");
  config.erase(kAddedTokens);
}

void settle_settings(Description& description) {
  Json& config = description.config;
  const std::string kind = text_member(config, "tokenizer_class");
  const bool prevails = kind != "PreTrainedTokenizerFast" && kind != "TokenizersBackend";
  if (Json& stage = description.pipeline["normalizer"]; text_member(stage, "type") == "BertNormalizer") {
    agree(config, "do_lower_case", stage, "lowercase", prevails);
    agree(config, "strip_accents", stage, "strip_accents", prevails);
    agree(config, "tokenize_chinese_chars", stage, "handle_chinese_chars", prevails);
  }
  if (Json& stage = description.pipeline["pre_tokenizer"]; text_member(stage, "type") == "ByteLevel") {
    agree(config, "add_prefix_space", stage, "add_prefix_space", prevails);
  }
  keep_stored_side(description, "truncation", "truncation_side");
  keep_stored_side(description, "padding", "padding_side");
}

}  // namespace weft::detail::tokenizers
