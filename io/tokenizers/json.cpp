#include <weft/core/error.h>
#include <weft/io/file.h>
#include <weft/io/naming_file.h>
#include <weft/io/text_encoding.h>
#include <weft/io/tokenizers/json.h>
#include <weft/io/tokenizers/unicode.h>

#include <utility>

namespace weft::detail::tokenizers {
namespace {

/// The largest tokenizers in use take about 35 MB.
constexpr int64_t kLargestFile = int64_t{1} << 28;
/// Copying a tree and writing one recurse.
constexpr size_t kDeepestNesting = 32;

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

/// Builds a tree from the parser's events, apart from the vocabulary and the merges.
class TreeBuilder {
 public:
  /// With a vocabulary alone, the file is that vocabulary. With merges too, both are members of "model".
  TreeBuilder(Vocabulary* vocabulary, std::vector<Merge>* merges)
      : vocabulary_(vocabulary), merges_(merges) {}

  Json root;

  bool null() { return add(nullptr); }
  bool boolean(bool value) { return add(value); }
  bool number_integer(int64_t value) { return add(value); }
  bool number_unsigned(uint64_t value) { return add(value); }
  bool number_float(double value, const std::string&) { return add(value); }
  bool string(std::string& value) { return add(value); }
  bool binary(Json::binary_t&) { return false; }
  bool key(std::string& name) {
    open_.back().key = name;
    return true;
  }
  bool start_object(size_t) {
    const bool is_vocabulary =
        merges_ != nullptr ? at_model_member("vocab") : vocabulary_ != nullptr && open_.empty();
    return open(Json::object(), is_vocabulary);
  }
  bool start_array(size_t) { return open(Json::array(), merges_ != nullptr && at_model_member("merges")); }
  bool end_object() { return close(); }
  bool end_array() { return close(); }
  bool parse_error(size_t, const std::string&, const Json::exception& error) {
    const std::string_view message = error.what();
    // The message begins with the exception's name in brackets, and may quote part of a character.
    fail("it is not valid JSON: ", repair_utf8(message.substr(message.find("] ") + 2, 200)));
  }

 private:
  struct Container {
    Json value;
    /// Its elements go to the vocabulary or the merges.
    bool diverted = false;
    /// Of the member being read.
    std::string key;
  };

  bool at_model_member(std::string_view name) const {
    return open_.size() == 2 && open_[0].key == "model" && open_[1].key == name;
  }

  bool open(Json value, bool diverted) {
    if (open_.size() == kDeepestNesting) fail("it is nested more than ", kDeepestNesting, " deep");
    open_.push_back({.value = std::move(value), .diverted = diverted});
    return true;
  }

  bool close() {
    Json value = std::move(open_.back().value);
    open_.pop_back();
    return add(std::move(value));
  }

  bool add(Json value) {
    if (open_.empty()) {
      root = std::move(value);
      return true;
    }
    Container& parent = open_.back();
    if (parent.diverted && parent.value.is_object()) {
      add_token(parent.key, to_index(value, parent.key));
    } else if (parent.diverted) {
      merges_->push_back(to_merge(value));
    } else if (parent.value.is_object()) {
      parent.value[parent.key] = std::move(value);
    } else {
      parent.value.push_back(std::move(value));
    }
    return true;
  }

  void add_token(const std::string& token, int32_t id) {
    if (const std::string* other = vocabulary_->token_of(id); other != nullptr && *other != token) {
      fail("the tokens \"", *other, "\" and \"", token, "\" both have the id ", id);
    }
    vocabulary_->add(token, id);
  }

  Vocabulary* vocabulary_;
  std::vector<Merge>* merges_;
  std::vector<Container> open_;
};

Json read_tree(const std::string& path, Vocabulary* vocabulary, std::vector<Merge>* merges) {
  const std::string text = read_text_file(path);
  return naming_file("cannot read", path, [&] {
    TreeBuilder builder(vocabulary, merges);
    Json::sax_parse(text, &builder);
    if (!builder.root.is_object()) fail("it should hold a JSON object");
    return std::move(builder.root);
  });
}

}  // namespace

std::string read_text_file(const std::string& path) {
  return naming_file("cannot read", path, [&] {
    const InputFile file(path);
    if (file.size() > kLargestFile) fail("at ", file.size(), " bytes it is too large to be a tokenizer's");
    auto [text, was_windows_1252] = decode_text(file.read_text(0, file.size()));
    // Whoever saved it that way turned most of the world's letters into question marks.
    if (was_windows_1252) fail("it is not Unicode text; copy the original again, or save it as UTF-8");
    if (text.starts_with("version https://git-lfs")) fail("it is a Git LFS pointer; run `git lfs pull`");
    return std::move(text);
  });
}

Json read_json_object(const std::string& path) { return read_tree(path, nullptr, nullptr); }

Vocabulary read_vocab_json(const std::string& path) {
  Vocabulary vocabulary;
  read_tree(path, &vocabulary, nullptr);
  return vocabulary;
}

Json read_tokenizer_json(const std::string& path, Vocabulary& vocabulary, std::vector<Merge>& merges) {
  return read_tree(path, &vocabulary, &merges);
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
