#include <weft/core/error.h>
#include <weft/io/detail/file.h>
#include <weft/io/detail/naming_file.h>
#include <weft/io/detail/text_encoding.h>
#include <weft/io/tokenizers/json.h>

#include <utility>

namespace weft::detail::tokenizers {
namespace {

/// The largest tokenizers in use take about 35 MB.
constexpr int64_t kLargestFile = int64_t{1} << 28;

[[noreturn]] void fail_on_type(const Json& value, std::string_view key, std::string_view wanted) {
  fail('"', key, "\" should be ", wanted, ", not ",
       value.is_primitive() ? value.dump() : concat("an ", value.type_name()));
}

Merge to_merge(const Json& value) {
  if (value.is_string()) return parse_merge(value.get_ref<const std::string&>());
  if (!value.is_array() || value.size() != 2 || !value[0].is_string() || !value[1].is_string()) {
    fail_on_type(value, "merges", "a list of pairs of tokens");
  }
  return {value[0].get<std::string>(), value[1].get<std::string>()};
}

void add_token(Vocabulary& vocabulary, const std::string& token, const Json& value) {
  const int32_t id = to_index(value, token);
  if (const std::string* other = vocabulary.token_of(id); other != nullptr && *other != token) {
    fail("the tokens \"", *other, "\" and \"", token, "\" both have the id ", id);
  }
  vocabulary.add(token, id);
}

Json read_tree(const std::string& path, JsonTaker take) {
  const std::string text = read_text_file(path);
  return naming_file("cannot read", path, [&] {
    Json root = parse_json(text, "it", take);
    if (!root.is_object()) fail("it should hold a JSON object");
    return root;
  });
}

}  // namespace

std::string read_text_file(const std::string& path) {
  return naming_file("cannot read", path, [&] {
    const InputFile file(path);
    file.require_at_most(kLargestFile, "a tokenizer's file");
    auto [text, was_windows_1252] = decode_text(file.read_text(0, file.size()));
    // Whoever saved it that way turned most of the world's letters into question marks.
    if (was_windows_1252) fail("it is not Unicode text; copy the original again, or save it as UTF-8");
    if (text.starts_with("version https://git-lfs")) fail("it is a Git LFS pointer; run `git lfs pull`");
    return std::move(text);
  });
}

Json read_json_object(const std::string& path) {
  return read_tree(path, [](std::span<const OpenJson>, const Json&) { return false; });
}

Vocabulary read_vocab_json(const std::string& path) {
  Vocabulary vocabulary;
  read_tree(path, [&](std::span<const OpenJson> around, const Json& value) {
    const bool is_token = around.size() == 1 && around[0].value.is_object();
    if (is_token) add_token(vocabulary, around[0].key, value);
    return is_token;
  });
  return vocabulary;
}

Json read_tokenizer_json(const std::string& path, Vocabulary& vocabulary, std::vector<Merge>& merges) {
  return read_tree(path, [&](std::span<const OpenJson> around, const Json& value) {
    if (around.size() != 3 || around[0].key != "model") return false;
    const bool is_token = around[1].key == "vocab" && around[2].value.is_object();
    const bool is_merge = around[1].key == "merges" && around[2].value.is_array();
    if (is_token) add_token(vocabulary, around[2].key, value);
    if (is_merge) merges.push_back(to_merge(value));
    return is_token || is_merge;
  });
}

const Json& member(const Json& object, std::string_view key) {
  static const Json missing;
  if (object.is_null()) return missing;
  if (!object.is_object()) {
    fail("expected an object with \"", key, "\", but found a JSON ", object.type_name());
  }
  const auto found = object.find(key);
  return found == object.end() ? missing : *found;
}

const Json::array_t& list_member(const Json& object, std::string_view key) {
  static const Json::array_t missing;
  const Json& value = member(object, key);
  if (value.is_null()) return missing;
  if (!value.is_array()) fail_on_type(value, key, "a list");
  return value.get_ref<const Json::array_t&>();
}

const Json::object_t& object_member(const Json& object, std::string_view key) {
  static const Json::object_t missing;
  const Json& value = member(object, key);
  if (value.is_null()) return missing;
  if (!value.is_object()) fail_on_type(value, key, "an object");
  return value.get_ref<const Json::object_t&>();
}

std::string text_member(const Json& object, std::string_view key, std::string_view fallback) {
  const Json& value = member(object, key);
  if (value.is_null()) return std::string(fallback);
  if (!value.is_string()) fail_on_type(value, key, "a string");
  return value.get<std::string>();
}

bool flag_member(const Json& object, std::string_view key, bool fallback) {
  const Json& value = member(object, key);
  if (value.is_null()) return fallback;
  if (!value.is_boolean()) fail_on_type(value, key, "true or false");
  return value.get<bool>();
}

int32_t to_index(const Json& value, std::string_view key) {
  // A negative number wraps round to a large one.
  if (!value.is_number_integer() || value.get<uint64_t>() > kLargestId) {
    fail_on_type(value, key, concat("a whole number from 0 to ", kLargestId));
  }
  return value.get<int32_t>();
}

}  // namespace weft::detail::tokenizers
