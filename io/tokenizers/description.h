#pragma once

#include <weft/io/tokenizers/json.h>
#include <weft/io/tokenizers/tokenizer_impl.h>

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Loading goes: files -> Description -> TokenizerImpl. Errors give the cause, and load.cpp adds the name.
namespace weft::detail::tokenizers {

/// What a tokenizer's files say, in one form however they said it.
struct Description {
  /// tokenizer.json, with the model's vocabulary and merges left empty.
  Json pipeline = Json::object();
  /// tokenizer_config.json, with the older files that it replaces folded in.
  Json config = Json::object();
  Tokens tokens;
  std::vector<Merge> merges;
};

/// A job that a special token may have.
struct Role {
  /// In tokenizer_config.json.
  std::string_view key;
  std::optional<int32_t> io::SpecialIds::* id;
  /// The usual spellings, in order of preference. Spare ones are empty.
  std::array<std::string_view, 3> conventions;
};

inline constexpr std::array<Role, 7> kRoles{{
    {"bos_token", &io::SpecialIds::bos, {"<|endoftext|>", "<s>"}},
    {"eos_token", &io::SpecialIds::eos, {"<|endoftext|>", "</s>"}},
    {"unk_token", &io::SpecialIds::unk, {"[UNK]", "<unk>", "<|endoftext|>"}},
    {"sep_token", &io::SpecialIds::sep, {"[SEP]", "</s>"}},
    {"pad_token", &io::SpecialIds::pad, {"[PAD]", "<pad>"}},
    {"cls_token", &io::SpecialIds::cls, {"[CLS]", "<s>"}},
    {"mask_token", &io::SpecialIds::mask, {"[MASK]", "<mask>"}},
}};

/// The text of a token that is written as a string, as an object or as null.
std::string content_of(const Json& token);

/// tokenizer_config.json, special_tokens_map.json and added_tokens.json as one, any of which may be missing.
Json read_config(const io::ModelFiles& files);

/// Numbers the added tokens of the pipeline and of the config, and moves them to `tokens`. Afterwards the
/// config spells each special token as a string.
void settle_added_tokens(Description& description);

/// Lets the config's settings, such as "do_lower_case", prevail over the pipeline's, as transformers does.
/// Afterwards the two agree.
void settle_settings(Description& description);

/// For a model that has no tokenizer.json. `config` comes from `read_config`. The added tokens are settled.
Description read_vocabulary_files(const io::ModelFiles& files, Json config);

/// `description` is settled.
TokenizerImpl build(Description description);

}  // namespace weft::detail::tokenizers
