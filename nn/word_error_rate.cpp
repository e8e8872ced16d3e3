#include <weft/core/ops/arithmetic.h>
#include <weft/core/ops/creation.h>
#include <weft/nn/word_error_rate.h>

#include <algorithm>
#include <limits>
#include <numeric>
#include <utility>

namespace weft::nn {
namespace {

using Words = std::vector<std::string_view>;

Words words_of(std::string_view text) {
  constexpr std::string_view kSpaces = " \t\n\v\f\r";
  Words words;
  for (size_t start = text.find_first_not_of(kSpaces); start != std::string_view::npos;) {
    const size_t end = text.find_first_of(kSpaces, start);
    words.push_back(text.substr(start, end - start));
    start = text.find_first_not_of(kSpaces, end);
  }
  return words;
}

/// Levenshtein's distance, with one row of its table at a time.
int64_t edit_distance(const Words& from, const Words& to) {
  std::vector<int64_t> row(to.size() + 1);  // from the words so far to each prefix of `to`
  std::iota(row.begin(), row.end(), 0);
  for (const std::string_view word : from) {
    int64_t diagonal = row[0]++;
    for (size_t i = 0; i < to.size(); ++i) {
      const int64_t best = std::min({diagonal + (word == to[i] ? 0 : 1), row[i] + 1, row[i + 1] + 1});
      diagonal = std::exchange(row[i + 1], best);
    }
  }
  return row.back();
}

}  // namespace

WordErrorRate::WordErrorRate() : errors(zeros({}, DType::i64)), words(zeros({}, DType::i64)) {}

void WordErrorRate::update(std::string_view prediction, std::string_view reference) const {
  const Words expected = words_of(reference);
  errors.assign(errors.value() + edit_distance(words_of(prediction), expected));
  words.assign(words.value() + std::ssize(expected));
}

double WordErrorRate::value() const {
  const auto count = words.value().item<double>();
  return count == 0 ? std::numeric_limits<double>::quiet_NaN() : errors.value().item<double>() / count;
}

void WordErrorRate::reset() const {
  for (const MetricState* total : {&errors, &words}) total->assign(zeros_like(total->value()));
}

}  // namespace weft::nn
