#pragma once

#include <boost/unordered/unordered_flat_map.hpp>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace weft::detail::tokenizers {

/// Leaves room to number added tokens after it without overflow.
inline constexpr int32_t kLargestId = 1 << 30;

/// Tokens, in valid UTF-8, and their ids. Ids may have gaps, which cost no memory.
class Vocabulary {
  struct Hash : boost::hash<std::string_view> {
    using is_transparent = void;
  };

 public:
  using Ids = boost::unordered_flat_map<std::string, int32_t, Hash, std::equal_to<>>;

  /// A token that is added twice takes its later id.
  void add(std::string token, int32_t id) {
    size_ = std::max(size_, id + 1);
    longest_token_ = std::max(longest_token_, token.size());
    tokens_[id] = token;
    ids_[std::move(token)] = id;
  }

  std::optional<int32_t> id_of(std::string_view token) const {
    const auto found = ids_.find(token);
    return found == ids_.end() ? std::nullopt : std::optional(found->second);
  }

  /// Null if `id` names none.
  const std::string* token_of(int32_t id) const {
    const auto found = tokens_.find(id);
    return found == tokens_.end() ? nullptr : &found->second;
  }

  const Ids& ids() const { return ids_; }
  /// One more than the largest id.
  int32_t size() const { return size_; }
  /// In bytes.
  size_t longest_token() const { return longest_token_; }

 private:
  Ids ids_;
  boost::unordered_flat_map<int32_t, std::string> tokens_;
  int32_t size_ = 0;
  size_t longest_token_ = 0;
};

}  // namespace weft::detail::tokenizers
