#include <weft/io/detail/text_encoding.h>
#include <weft/io/tokenizers/character_sets.h>
#include <weft/io/tokenizers/normalizer.h>
#include <weft/io/tokenizers/unicode.h>

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <utility>

namespace weft::detail::tokenizers {
namespace {

using Characters = std::vector<utf8proc_int32_t>;

/// Nothing below U+00A0 decomposes or is a mark.
constexpr int32_t kFirstToDecompose = 0xA0;

int combining_class(int32_t character) {
  return character >= kFirstToDecompose && marks()(character)
             ? utf8proc_get_property(character)->combining_class
             : 0;
}

/// utf8proc_decompose would do this too, but takes quadratic time to order a long run of marks.
void decompose(Characters& text, bool by_compatibility) {
  const auto options =
      static_cast<utf8proc_option_t>(UTF8PROC_DECOMPOSE | (by_compatibility ? UTF8PROC_COMPAT : 0));
  Characters result;
  result.reserve(text.size());
  std::array<int32_t, 18> parts{};  // U+FDFA has the longest decomposition, and Unicode promises none longer.
  for (const int32_t character : text) {
    if (character < kFirstToDecompose || late_composites()(character)) {
      result.push_back(character);
    } else {
      const auto count = utf8proc_decompose_char(character, parts.data(), parts.size(), options, nullptr);
      result.insert(result.end(), parts.begin(), parts.begin() + count);
    }
  }
  for (auto run = result.begin(); run != result.end();) {
    const auto end = std::ranges::find(run, result.end(), 0, combining_class);
    if (end - run > 1) std::ranges::stable_sort(run, end, {}, combining_class);
    run = std::max(end, run + 1);
  }
  text = std::move(result);
}

void compose(Characters& text) {
  const auto options = static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_STABLE);
  text.resize(utf8proc_normalize_utf32(text.data(), std::ssize(text), options));
}

void to_lower_case(Characters& text) {
  constexpr int32_t kDottedCapitalI = 0x130;  // The one character whose lower case is two.
  constexpr int32_t kDotAbove = 0x307;
  Characters result;
  result.reserve(text.size());
  for (const int32_t character : text) {
    result.push_back(utf8proc_tolower(character));
    if (character == kDottedCapitalI) result.push_back(kDotAbove);
  }
  text = std::move(result);
}

/// BERT's own list, which has no kana or Hangul. As in Hugging Face's library, extension E begins 256 late.
bool is_ideograph(int32_t character) {
  static constexpr std::array<std::pair<int32_t, int32_t>, 7> kRanges{{{0x3400, 0x4DBF},
                                                                       {0x4E00, 0x9FFF},
                                                                       {0xF900, 0xFAFF},
                                                                       {0x20000, 0x2A6DF},
                                                                       {0x2A700, 0x2B81F},
                                                                       {0x2B920, 0x2CEAF},
                                                                       {0x2F800, 0x2FA1F}}};
  for (const auto& [first, last] : kRanges) {
    if (character <= last) return character >= first;
  }
  return false;
}

void surround_ideographs(Characters& text) {
  Characters result;
  result.reserve(text.size());
  for (const int32_t character : text) {
    if (is_ideograph(character)) {
      result.insert(result.end(), {' ', character, ' '});
    } else {
      result.push_back(character);
    }
  }
  text = std::move(result);
}

void apply(Normalization step, Characters& text) {
  using enum Normalization;
  switch (step) {
    case nfd:
    case nfkd: decompose(text, step == nfkd); return;
    case nfc:
    case nfkc:
      decompose(text, step == nfkc);
      compose(text);
      return;
    case lowercase: to_lower_case(text); return;
    case drop_marks: std::erase_if(text, marks()); return;
    case drop_nonspacing_marks: std::erase_if(text, nonspacing_marks()); return;
    case clean:
      std::erase_if(text, unwanted_characters());
      std::ranges::replace_if(text, is_white_space, ' ');
      return;
    case space_ideographs: surround_ideographs(text); return;
    case strip_left: text.erase(text.begin(), std::ranges::find_if_not(text, is_white_space)); return;
    case strip_right:
      while (!text.empty() && is_white_space(text.back())) text.pop_back();
      return;
  }
}

}  // namespace

std::string normalize(std::string text, const Normalizer& normalizer) {
  if (normalizer.empty()) return text;
  Characters characters;
  characters.reserve(text.size());
  for (size_t position = 0; position < text.size();) characters.push_back(read_character(text, position));
  for (const Normalization step : normalizer) apply(step, characters);
  text.clear();
  for (const int32_t character : characters) append_utf8(text, character);
  return text;
}

}  // namespace weft::detail::tokenizers
