#pragma once

#include <weft/io/tokenizers/vocabulary.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace weft::detail::tokenizers {

/// BERT's model (Wu et al., 2016): takes the longest token that begins the rest of the word, again and again.
struct WordPiece {
  /// Stands for a whole word that cannot be spelled, or that has more than `max_characters`.
  int32_t unknown_id = 0;
  int64_t max_characters = 0;
  /// Marks the tokens that continue a word.
  std::string prefix;

  void encode(std::string_view word, const Vocabulary& vocabulary, std::vector<int32_t>& ids) const;
};

}  // namespace weft::detail::tokenizers
