#pragma once

#include <weft/io/json/parse.h>
#include <weft/io/tokenizers/byte_pairs.h>
#include <weft/io/tokenizers/vocabulary.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace weft::detail::tokenizers {

using detail::Json;

// Reading files. Errors name the file.

/// The whole of a Unicode text file, in UTF-8 with LF line ends.
std::string read_text_file(const std::string& path);
/// A file that holds one object.
Json read_json_object(const std::string& path);
/// A file that holds one object from tokens to ids.
Vocabulary read_vocab_json(const std::string& path);
/// Sends the model's vocabulary and merges straight to their tables, which is quicker than by way of a
/// tree, and returns the rest.
Json read_tokenizer_json(const std::string& path, Vocabulary& vocabulary, std::vector<Merge>& merges);

// Reading an object's members. One that is null counts as missing, and one of another type is an error that
// names its key.

/// Null if it is missing, or if `object` is null.
const Json& member(const Json& object, std::string_view key);
/// Empty if it is missing.
const Json::array_t& list_member(const Json& object, std::string_view key);
/// Empty if it is missing.
const Json::object_t& object_member(const Json& object, std::string_view key);
std::string text_member(const Json& object, std::string_view key, std::string_view fallback = {});
bool flag_member(const Json& object, std::string_view key, bool fallback);

/// `value` as an id or a count: from 0 to `kLargestId`. `key` is for the error.
int32_t to_index(const Json& value, std::string_view key);

}  // namespace weft::detail::tokenizers
