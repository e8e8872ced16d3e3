#include <weft/core/error.h>
#include <weft/io/tokenizers/byte_alphabet.h>
#include <weft/io/tokenizers/byte_pairs.h>

#include <boost/container/small_vector.hpp>

#include <algorithm>
#include <functional>
#include <map>
#include <queue>

namespace weft::detail::tokenizers {
namespace {

/// Ordinary words stay off the heap.
template <class T>
using PerByte = boost::container::small_vector<T, 48>;

/// The id of a symbol that its left neighbour has absorbed. No rule mentions it.
constexpr int32_t kGone = -1;

/// One token of a word, in a linked list.
struct Symbol {
  int32_t id;
  int64_t previous, next;
};

/// A merge's rank, and the position of its left symbol: ties go to the leftmost.
using Candidate = std::pair<int32_t, int64_t>;

}  // namespace

Merge parse_merge(std::string_view line) {
  const size_t space = line.find(' ');
  if (space == std::string_view::npos || space != line.rfind(' ')) {
    fail("the merge \"", line, "\" is not two tokens with one space between them");
  }
  return Merge(line.substr(0, space), line.substr(space + 1));
}

BytePairs::BytePairs(const Vocabulary& vocabulary, const std::vector<Merge>& merges, const Options& options)
    : options_(options) {
  for (int byte = 0; byte < 256; ++byte) byte_ids_[byte] = vocabulary.id_of(spelling_of(byte));
  rules_.reserve(merges.size());
  int32_t rank = 0;
  for (const Merge& merge : merges) {
    const auto id_of = [&](std::string_view token) {
      if (const auto id = vocabulary.id_of(token)) return *id;
      fail("the merge \"", merge.first, ' ', merge.second, "\" needs the token \"", token,
           "\", which the vocabulary lacks; take both from the same model");
    };
    const std::pair pair{id_of(merge.first), id_of(merge.second)};
    rules_[pair] = {.rank = rank++, .result = id_of(merge.first + merge.second)};
  }
}

void BytePairs::encode(std::string_view word, const Vocabulary& vocabulary, std::vector<int32_t>& ids) const {
  if (options_.takes_whole_words && word.size() <= vocabulary.longest_token()) {
    std::string token;
    for (const char byte : word) token += spelling_of(byte);
    if (const auto id = vocabulary.id_of(token)) {
      ids.push_back(*id);
      return;
    }
  }
  const size_t first = ids.size();
  bool after_unknown = false;
  for (const char byte : word) {
    const std::optional<int32_t> id = byte_ids_[static_cast<uint8_t>(byte)];
    if (id) {
      ids.push_back(*id);
    } else if (options_.unknown_id && !(after_unknown && options_.fuses_unknowns)) {
      ids.push_back(*options_.unknown_id);
    }
    after_unknown = !id;
  }
  merge(ids, first);
}

void BytePairs::merge(std::vector<int32_t>& ids, size_t first) const {
  const int64_t count = ids.size() - first;
  if (count < 2) return;
  PerByte<Symbol> symbols;
  for (int64_t i = 0; i < count; ++i) symbols.push_back({ids[first + i], i - 1, i + 1});

  const auto rule_at = [&](int64_t left) -> const Rule* {
    if (left < 0 || symbols[left].next == count) return nullptr;
    const auto found = rules_.find({symbols[left].id, symbols[symbols[left].next].id});
    return found == rules_.end() ? nullptr : &found->second;
  };
  std::priority_queue<Candidate, PerByte<Candidate>, std::greater<>> candidates;
  const auto consider = [&](int64_t left) {
    if (const Rule* rule = rule_at(left)) candidates.emplace(rule->rank, left);
  };
  for (int64_t i = 0; i < count; ++i) consider(i);

  while (!candidates.empty()) {
    const auto [rank, position] = candidates.top();
    candidates.pop();
    // Either symbol may have changed since the candidate was queued.
    const Rule* rule = rule_at(position);
    if (rule == nullptr || rule->rank != rank) continue;
    Symbol& left = symbols[position];
    Symbol& right = symbols[left.next];
    left.id = rule->result;
    left.next = right.next;
    right.id = kGone;
    if (left.next != count) symbols[left.next].previous = position;
    consider(left.previous);
    consider(position);
  }

  ids.resize(first);
  for (int64_t i = 0; i != count; i = symbols[i].next) ids.push_back(symbols[i].id);
}

std::vector<Merge> BytePairs::merges(const Vocabulary& vocabulary) const {
  std::map<int32_t, std::pair<int32_t, int32_t>> by_rank;
  for (const auto& [pair, rule] : rules_) by_rank[rule.rank] = pair;
  std::vector<Merge> merges;
  merges.reserve(by_rank.size());
  for (const auto& [rank, pair] : by_rank) {
    merges.emplace_back(*vocabulary.token_of(pair.first), *vocabulary.token_of(pair.second));
  }
  return merges;
}

}  // namespace weft::detail::tokenizers
