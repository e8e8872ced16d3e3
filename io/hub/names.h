#pragma once

#include <string>
#include <string_view>

// Whatever becomes part of a path in the cache passes one of these first, be it the user's or the server's.
namespace weft::detail {

/// "name" or "owner/name", by the hub's rules.
bool is_model_name(std::string_view text);

/// Forty hexadecimal digits in lower case.
bool is_commit_hash(std::string_view text);

/// An etag without its quotes. It has no dot, so it cannot name another blob's unfinished download.
bool is_blob_name(std::string_view text);

/// A relative path that stays below the folder that it is joined to: a file's name or a revision.
bool is_inner_path(std::string_view text);

}  // namespace weft::detail
