#include <weft/core/text.h>
#include <weft/io/detail/text_encoding.h>
#include <weft/io/tokenizers/character_sets.h>
#include <weft/io/tokenizers/pre_tokenizer.h>
#include <weft/io/tokenizers/unicode.h>

#include <utility>

namespace weft::detail::tokenizers {
namespace {

void split(std::string text, const Splitter& splitter, std::vector<std::string>& words) {
  if (splitter.adds_prefix_space && !text.starts_with(' ')) text.insert(0, 1, ' ');
  const auto keep = [&](size_t begin, size_t end) {
    if (begin < end) words.emplace_back(text, begin, end - begin);
  };
  size_t done = 0;
  if (splitter.pattern) {
    splitter.pattern->for_each_match(text, [&](size_t begin, size_t end) {
      if (splitter.keeps_gaps) keep(done, begin);
      keep(begin, end);
      done = end;
    });
  }
  if (splitter.keeps_gaps) keep(done, text.size());
}

/// `set` as it is written between a pattern's square brackets.
std::string as_class_members(CharacterSet set) {
  std::string members;
  for (size_t i = 0; i < set.bounds.size(); i += 2) {
    // A backslash makes any character but an ASCII letter or digit stand for itself.
    append_utf8(members += '\\', set.bounds[i]);
    append_utf8(members += "-\\", set.bounds[i + 1] - 1);
  }
  return members;
}

}  // namespace

Splitter Splitter::bert() {
  const std::string signs = as_class_members(punctuation());
  return {.pattern = Regex(concat('[', signs, R"(]|[^\p{White_Space})", signs, "]+")), .keeps_gaps = false};
}

Splitter Splitter::gpt2() {
  return {.pattern = Regex(from_oniguruma(
              R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)"))};
}

Splitter Splitter::words_and_signs() {
  return {.pattern = Regex(concat('[', kWordCharacters, R"(]+|[^\p{White_Space})", kWordCharacters, "]+")),
          .keeps_gaps = false};
}

Splitter Splitter::at_white_space() { return {.pattern = Regex(R"(\P{White_Space}+)"), .keeps_gaps = false}; }

Splitter Splitter::digits(bool one_by_one) {
  return {.pattern = Regex(one_by_one ? R"(\p{N})" : R"(\p{N}+)")};
}

std::vector<std::string> split_into_words(std::string_view text, const PreTokenizer& pre_tokenizer) {
  std::vector<std::string> words{std::string(text)};
  for (const Splitter& splitter : pre_tokenizer) {
    for (std::string& piece : std::exchange(words, {})) split(std::move(piece), splitter, words);
  }
  return words;
}

}  // namespace weft::detail::tokenizers
