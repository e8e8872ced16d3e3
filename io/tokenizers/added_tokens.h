#pragma once

#include <weft/core/function_ref.h>

#include <boost/unordered/unordered_flat_map.hpp>

#include <bitset>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace weft::detail::tokenizers {

/// A token that is picked out of the text whole, before the rest is split into words. The fields have
/// tokenizer.json's names.
struct AddedToken {
  std::string content;
  int32_t id = 0;
  bool special = false;
  /// Is looked for in the normalized text, not in the original.
  bool normalized = false;
  /// Does not match inside a word.
  bool single_word = false;
  /// Absorb the white space on that side.
  bool lstrip = false;
  bool rstrip = false;
};

/// Finds added tokens in a text: the leftmost, and of those the longest.
class AddedTokenFinder {
 public:
  void add(std::string_view spelling, const AddedToken& token);

  /// Goes through `text` in order, appending each added token to `ids` and calling `between` on each stretch
  /// of other text.
  void split(std::string_view text, bool ignore_special, std::vector<int32_t>& ids,
             FunctionRef<void(std::string_view)> between) const;

 private:
  using Node = size_t;

  /// The longest token at `begin`, or null, and where to search next.
  std::pair<const AddedToken*, size_t> match_at(std::string_view text, size_t begin) const;

  /// A trie over bytes, with its root at 0.
  boost::unordered_flat_map<std::pair<Node, char>, Node> edges_;
  boost::unordered_flat_map<Node, AddedToken> ends_;
  std::bitset<256> first_bytes_;
};

}  // namespace weft::detail::tokenizers
