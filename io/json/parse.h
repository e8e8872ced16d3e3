#pragma once

#include <weft/core/error.h>
#include <weft/core/function_ref.h>

#include <nlohmann/json.hpp>

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

// How every reader parses JSON. Errors give the cause alone.
namespace weft::detail {

using Json = nlohmann::json;

/// Copying a tree, comparing it and writing it recurse.
inline constexpr size_t kDeepestJson = 64;

class InvalidJson : public Error {
 public:
  using Error::Error;
};

/// An object or array whose end has not been reached.
struct OpenJson {
  /// What it holds so far.
  Json value;
  /// Of the member being read, if it is an object.
  std::string key;
};

/// Is shown each value when it is complete, with the containers around it, outermost first. Returns whether
/// it has taken the value, which is then left out of the tree.
using JsonTaker = FunctionRef<bool(std::span<const OpenJson> around, const Json& value)>;

/// Takes linear time, which the library's own callbacks do not. Of a repeated key, the last value is kept.
/// `subject` is what an error calls the text: "it", "its header".
Json parse_json(std::string_view text, std::string_view subject, JsonTaker take);
Json parse_json(std::string_view text, std::string_view subject);

}  // namespace weft::detail
