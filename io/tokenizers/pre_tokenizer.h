#pragma once

#include <weft/io/tokenizers/regex.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace weft::detail::tokenizers {

/// One round of cutting text into words. Each match of the pattern is a word.
struct Splitter {
  /// Without one, nothing is cut.
  std::optional<Regex> pattern;
  /// Whether what lies between matches makes words too, or is dropped.
  bool keeps_gaps = true;
  /// Puts a space before a text that does not begin with one.
  bool adds_prefix_space = false;

  /// Drops white space, and makes a word of each punctuation mark.
  static Splitter bert();
  /// GPT-2's: contractions, and runs of letters, digits or other signs, each with the space before it.
  static Splitter gpt2();
  /// Runs of word characters, and runs of other signs.
  static Splitter words_and_signs();
  static Splitter at_white_space();
  static Splitter digits(bool one_by_one);
};

using PreTokenizer = std::vector<Splitter>;

/// No token spans two words. `text` is valid UTF-8 and not empty, and so is each word.
std::vector<std::string> split_into_words(std::string_view text, const PreTokenizer& pre_tokenizer);

}  // namespace weft::detail::tokenizers
