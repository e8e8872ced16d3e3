#include <weft/core/error.h>
#include <weft/io/detail/file.h>
#include <weft/io/detail/naming_file.h>
#include <weft/io/json/parse.h>
#include <weft/models/pretrained/config_file.h>

#include <cmath>
#include <limits>

namespace weft::detail {
namespace {

constexpr int64_t kLargestFile = int64_t{64} << 20;
constexpr std::string_view kCannotRead = "cannot read";

Json parse_object(const std::string& path) {
  const InputFile file(path);
  file.require_at_most(kLargestFile, "a file of settings");
  const std::string text = file.read_text(0, file.size());
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) fail("it is UTF-16; save it as UTF-8");
  Json object = parse_json(text, "it");
  if (!object.is_object()) fail("it must hold a JSON object, in braces");
  return object;
}

/// For messages.
std::string excerpt(const Json& value) {
  constexpr size_t kLongest = 60;
  const std::string text = value.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
  return text.size() <= kLongest ? text : text.substr(0, kLongest) + "...";
}

void expect(bool fits, const Json& value, std::string_view expected) {
  if (!fits) fail("has ", excerpt(value), " where it needs ", expected);
}

void decode(const Json& value, bool& result) {
  expect(value.is_boolean(), value, "true or false");
  result = value.get<bool>();
}

void decode(const Json& value, double& result) {
  expect(value.is_number(), value, "a number");
  result = value.get<double>();
}

/// The limit keeps the product of two sizes from overflowing.
void decode(const Json& value, int64_t& result) {
  constexpr double kLimit = 1e9;
  expect(value.is_number_integer() && std::abs(value.get<double>()) <= kLimit, value,
         "a whole number, at most a billion");
  result = value.get<int64_t>();
}

void decode(const Json& value, std::string& result) {
  expect(value.is_string(), value, "a string");
  result = value.get<std::string>();
}

void decode(const Json& value, std::vector<int64_t>& result) {
  if (!value.is_array()) return decode(value, result.emplace_back());
  for (const Json& element : value) decode(element, result.emplace_back());
}

void decode(const Json& value, std::vector<std::string>& result) {
  for (size_t index = 0; index < value.size(); ++index) {
    expect(value.contains(std::to_string(index)), value, R"(an object with the keys "0", "1" and so on)");
    decode(value[std::to_string(index)], result.emplace_back());
  }
}

template <class T>
void decode(const Json& value, std::map<std::string, T>& result) {
  expect(value.is_object(), value, "an object");
  for (const auto& [key, element] : value.items()) decode(element, result[key]);
}

template <class T>
Json encode(const T& value) {
  return value;
}

/// transformers expects a lone token, such as eos_token_id, to be a number, and other lists to be lists.
Json encode_tokens(std::string_view key, const std::vector<int64_t>& tokens) {
  if (!key.ends_with("_id") || tokens.size() > 1) return tokens;
  return tokens.empty() ? Json() : Json(tokens.front());
}

Json encode(const std::vector<std::string>& names) {
  Json object = Json::object();
  for (size_t index = 0; index < names.size(); ++index) object[std::to_string(index)] = names[index];
  return object;
}

}  // namespace

struct ConfigFile::Contents {
  std::string path;
  Json settings = Json::object();
};

ConfigFile::ConfigFile() : contents_(std::make_unique<Contents>()) {}

ConfigFile::ConfigFile(const std::string& path) : ConfigFile() {
  contents_->path = path;
  contents_->settings = naming_file(kCannotRead, path, [&] { return parse_object(path); });
}

ConfigFile::ConfigFile(ConfigFile&&) noexcept = default;
ConfigFile& ConfigFile::operator=(ConfigFile&&) noexcept = default;
ConfigFile::~ConfigFile() = default;

bool ConfigFile::contains(std::string_view key) const {
  const auto found = contents_->settings.find(key);
  return found != contents_->settings.end() && !found->is_null();
}

template <class T>
T ConfigFile::get(std::string_view key, T fallback) const {
  if (!contains(key)) return fallback;
  try {
    T value{};
    decode(contents_->settings.at(key), value);
    return value;
  } catch (const Error& error) {
    fail(kCannotRead, " \"", contents_->path, "\": \"", key, "\" ", error.what());
  }
}

template <class T>
void ConfigFile::require(std::string_view key, const T& supported) const {
  if (get(key, supported) == supported) return;
  fail("its config sets \"", key, "\" to ", excerpt(contents_->settings.at(key)), ", but Weft supports only ",
       excerpt(encode(supported)), "; choose another model");
}

template <class T>
void ConfigFile::set(std::string_view key, const T& value) {
  if constexpr (std::same_as<T, std::vector<int64_t>>) {
    contents_->settings[key] = encode_tokens(key, value);
  } else {
    contents_->settings[key] = encode(value);
  }
}

void ConfigFile::set_list(std::string_view key, const std::string& only_element) {
  contents_->settings[key] = Json::array({only_element});
}

void ConfigFile::save(const std::string& path) const {
  const std::string text = contents_->settings.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
  naming_file("cannot write", path, [&] {
    AtomicFile file(path);
    file.write(std::as_bytes(std::span(text)));
    file.commit();
  });
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type
#define WEFT_SETTING_TYPE(...)                                                   \
  template __VA_ARGS__ ConfigFile::get(std::string_view, __VA_ARGS__) const;     \
  template void ConfigFile::require(std::string_view, const __VA_ARGS__&) const; \
  template void ConfigFile::set(std::string_view, const __VA_ARGS__&);
// NOLINTEND(bugprone-macro-parentheses)

WEFT_SETTING_TYPE(bool)
WEFT_SETTING_TYPE(int64_t)
WEFT_SETTING_TYPE(double)
WEFT_SETTING_TYPE(std::string)
WEFT_SETTING_TYPE(std::vector<int64_t>)
WEFT_SETTING_TYPE(std::vector<std::string>)
WEFT_SETTING_TYPE(std::map<std::string, int64_t>)
WEFT_SETTING_TYPE(std::map<std::string, std::string>)

}  // namespace weft::detail
