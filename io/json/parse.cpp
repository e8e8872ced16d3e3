#include <weft/core/error.h>
#include <weft/io/json/parse.h>

#include <cstdint>
#include <utility>
#include <vector>

namespace weft::detail {
namespace {

/// Builds a tree from the parser's events.
class TreeBuilder {
 public:
  TreeBuilder(Json& root, std::string_view subject, JsonTaker take)
      : root_(&root), subject_(subject), take_(take) {}

  bool null() { return add(nullptr); }
  bool boolean(bool value) { return add(value); }
  bool number_integer(int64_t value) { return add(value); }
  bool number_unsigned(uint64_t value) { return add(value); }
  bool number_float(double value, const std::string& /*text*/) { return add(value); }
  bool string(std::string& value) { return add(value); }
  bool binary(Json::binary_t& /*value*/) { return false; }
  bool key(std::string& name) {
    open_.back().key = name;
    return true;
  }
  bool start_object(size_t /*size*/) { return open(Json::object()); }
  bool start_array(size_t /*size*/) { return open(Json::array()); }
  bool end_object() { return close(); }
  bool end_array() { return close(); }
  bool parse_error(size_t /*offset*/, const std::string& /*token*/, const Json::exception& error) {
    constexpr size_t kLongest = 200;  // it quotes a whole token
    std::string message = error.what();
    message = message.substr(message.find("] ") + 2, kLongest);  // after the exception's name
    // Of a text that is one line of a file, "line 1" would mislead.
    constexpr std::string_view kFirstLine = "parse error at line 1, ";
    if (message.starts_with(kFirstLine)) message.replace(0, kFirstLine.size(), "parse error at ");
    throw InvalidJson(concat(subject_, " is not valid JSON: ", message));
  }

 private:
  bool open(Json empty) {
    if (open_.size() == kDeepestJson) fail(subject_, " is nested more than ", kDeepestJson, " deep");
    open_.push_back({.value = std::move(empty)});
    return true;
  }

  bool close() {
    Json value = std::move(open_.back().value);
    open_.pop_back();
    return add(std::move(value));
  }

  bool add(Json value) {
    if (take_(open_, value)) return true;
    if (open_.empty()) {
      *root_ = std::move(value);
    } else if (OpenJson& parent = open_.back(); parent.value.is_object()) {
      parent.value[parent.key] = std::move(value);
    } else {
      parent.value.push_back(std::move(value));
    }
    return true;
  }

  Json* root_;
  std::string_view subject_;
  JsonTaker take_;
  std::vector<OpenJson> open_;
};

}  // namespace

Json parse_json(std::string_view text, std::string_view subject, JsonTaker take) {
  Json root;
  TreeBuilder builder(root, subject, take);
  Json::sax_parse(text, &builder);
  return root;
}

Json parse_json(std::string_view text, std::string_view subject) {
  return parse_json(text, subject, [](std::span<const OpenJson>, const Json&) { return false; });
}

}  // namespace weft::detail
