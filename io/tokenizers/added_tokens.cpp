#include <weft/core/text.h>
#include <weft/io/detail/text_encoding.h>
#include <weft/io/tokenizers/added_tokens.h>
#include <weft/io/tokenizers/regex.h>
#include <weft/io/tokenizers/unicode.h>

#include <algorithm>

namespace weft::detail::tokenizers {
namespace {

bool touches_a_word(std::string_view text, size_t begin, size_t end) {
  static const Regex word_character(concat('[', kWordCharacters, ']'));
  std::string neighbours;
  if (begin > 0) append_utf8(neighbours, read_character_before(text, begin));
  if (end < text.size()) append_utf8(neighbours, read_character(text, end));
  bool touches = false;
  word_character.for_each_match(neighbours, [&](size_t, size_t) { touches = true; });
  return touches;
}

std::string_view without_trailing_space(std::string_view text) {
  for (size_t end = text.size(); end > 0 && is_white_space(read_character_before(text, end));) {
    text = text.substr(0, end);
  }
  return text;
}

size_t skip_space(std::string_view text, size_t position) {
  for (size_t next = position; next < text.size() && is_white_space(read_character(text, next));) {
    position = next;
  }
  return position;
}

}  // namespace

void AddedTokenFinder::add(std::string_view spelling, const AddedToken& token) {
  if (spelling.empty()) return;
  first_bytes_.set(static_cast<uint8_t>(spelling[0]));
  Node node = 0;
  for (const char byte : spelling) node = edges_.try_emplace({node, byte}, edges_.size() + 1).first->second;
  ends_.try_emplace(node, token);
}

std::pair<const AddedToken*, size_t> AddedTokenFinder::match_at(std::string_view text, size_t begin) const {
  std::pair<const AddedToken*, size_t> longest{nullptr, begin + 1};
  if (!first_bytes_[static_cast<uint8_t>(text[begin])]) return longest;
  Node node = 0;
  for (size_t position = begin; position < text.size(); ++position) {
    const auto edge = edges_.find({node, text[position]});
    if (edge == edges_.end()) break;
    node = edge->second;
    if (const auto end = ends_.find(node); end != ends_.end()) longest = {&end->second, position + 1};
  }
  return longest;
}

void AddedTokenFinder::split(std::string_view text, bool ignore_special, std::vector<int32_t>& ids,
                             FunctionRef<void(std::string_view)> between) const {
  size_t done = 0;
  for (size_t position = 0; position < text.size();) {
    const auto [token, end] = match_at(text, position);
    const size_t begin = std::exchange(position, end);
    if (token == nullptr || (token->special && ignore_special)) continue;
    if (token->single_word && touches_a_word(text, begin, end)) continue;

    // A token made of white space can begin inside the space that the one before it absorbed.
    std::string_view before = text.substr(done, std::max(begin, done) - done);
    if (token->lstrip) before = without_trailing_space(before);
    if (!before.empty()) between(before);
    ids.push_back(token->id);
    done = token->rstrip ? skip_space(text, std::max(end, done)) : end;
  }
  if (done < text.size()) between(text.substr(done));
}

}  // namespace weft::detail::tokenizers
