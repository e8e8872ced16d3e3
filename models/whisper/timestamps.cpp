#include <weft/models/whisper/timestamps.h>

#include <algorithm>
#include <cmath>
#include <limits>

namespace weft::detail {
namespace {

/// Rules out the tokens from `begin` up to `end`, as far as there are any.
void forbid(std::span<float> logits, int64_t begin, int64_t end = std::numeric_limits<int64_t>::max()) {
  for (int64_t token = std::max<int64_t>(begin, 0); token < std::min(end, std::ssize(logits)); ++token) {
    logits[token] = -std::numeric_limits<float>::infinity();
  }
}

/// Whether the tokens from `first` on are together likelier than any one before it.
bool outweigh_the_rest(std::span<const float> logits, int64_t first) {
  const double best_other = std::ranges::max(logits.first(first));
  double odds = 0;
  for (const float logit : logits.subspan(first)) odds += std::exp(logit - best_other);
  return odds > 1;
}

}  // namespace

void TimestampGrammar::constrain(std::span<float> logits, std::span<const int32_t> tokens) const {
  if (tokens.empty()) {
    forbid(logits, 0, first_timestamp);
    if (latest_start) forbid(logits, first_timestamp + *latest_start + 1);
    return;
  }
  forbid(logits, first_timestamp - 1, first_timestamp);  // <|notimestamps|>

  const auto is_time = [&](int32_t token) { return token >= first_timestamp; };
  if (!is_time(tokens.back())) {
    // A segment ends later than it starts. The first token is a time, so there is one to find.
    forbid(logits, first_timestamp, *std::find_if(tokens.rbegin(), tokens.rend(), is_time) + 1);
  } else if (tokens.size() == 1 || is_time(tokens[tokens.size() - 2])) {
    // One has just started, and needs text.
    forbid(logits, first_timestamp);
  } else {
    // One has just ended. The next starts no earlier, or there is none.
    forbid(logits, 0, end_of_text);
    forbid(logits, first_timestamp, tokens.back());
  }
  // The belief that a time comes next is spread over many neighbouring tokens.
  if (outweigh_the_rest(logits, first_timestamp)) forbid(logits, 0, first_timestamp);
}

TimestampGrammar::Settled TimestampGrammar::settle(std::span<const int32_t> tokens) const {
  const auto is_time = [&](size_t index) { return tokens[index] >= first_timestamp; };
  const size_t count = tokens.size();
  if (count >= 2 && is_time(count - 1) && !is_time(count - 2)) return {tokens, std::nullopt};
  // Two times in a row are an end and a start.
  for (size_t start = count; start-- > 1;) {
    if (is_time(start) && is_time(start - 1))
      return {tokens.first(start), tokens[start - 1] - first_timestamp};
  }
  return {tokens, std::nullopt};
}

}  // namespace weft::detail
