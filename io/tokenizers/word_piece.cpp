#include <weft/io/tokenizers/unicode.h>
#include <weft/io/tokenizers/word_piece.h>

#include <algorithm>

namespace weft::detail::tokenizers {
namespace {

/// Appends the pieces of `word`. Returns false, perhaps after some, if the vocabulary cannot spell it.
bool spell(std::string_view word, std::string_view prefix, const Vocabulary& vocabulary,
           std::vector<int32_t>& ids) {
  std::string candidate;
  for (std::string_view mark; !word.empty(); mark = prefix) {
    size_t length = std::min(word.size(), vocabulary.longest_token());
    candidate.assign(mark).append(word.substr(0, length));
    std::optional<int32_t> id;
    for (; length > 0; --length) {
      if (length < word.size() && is_continuation(word[length])) continue;
      id = vocabulary.id_of(std::string_view(candidate).substr(0, mark.size() + length));
      if (id) break;
    }
    if (!id) return false;
    ids.push_back(*id);
    word.remove_prefix(length);
  }
  return true;
}

}  // namespace

void WordPiece::encode(std::string_view word, const Vocabulary& vocabulary, std::vector<int32_t>& ids) const {
  const size_t before = ids.size();
  const int64_t characters = std::ssize(word) - std::ranges::count_if(word, is_continuation);
  if (characters <= max_characters && spell(word, prefix, vocabulary, ids)) return;
  ids.resize(before);
  ids.push_back(unknown_id);
}

}  // namespace weft::detail::tokenizers
