#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

// Results that are slow to make and the same in every process. They lie in $WEFT_CACHE_DIR/cuda, or else in
// weft/cuda under the user's cache folder. A cache that is damaged or cannot be written only costs time.
namespace weft::detail::cuda {

/// 32 hexadecimal digits that stand for `text`.
std::string fingerprint(std::string_view text);

std::optional<std::string> read_cached(std::string_view key);

/// Stores `value` once, under all of `keys`.
void write_cached(std::span<const std::string> keys, std::string_view value);

}  // namespace weft::detail::cuda
