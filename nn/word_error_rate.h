#pragma once

#include <weft/nn/metrics.h>

#include <string_view>

namespace weft::nn {

/// The fewest substitutions, insertions and deletions of words that turn predictions into their references,
/// per word of the references. Insertions can take it above 1.
///
/// Words are what lies between ASCII white space, and are compared byte by byte: normalize both texts first.
/// It works on the host, so unlike the other metrics it has no use inside `jit`.
class WordErrorRate {
 public:
  WordErrorRate();

  /// Counts one transcript.
  void update(std::string_view prediction, std::string_view reference) const;
  /// NaN until a reference has had a word.
  double value() const;
  void reset() const;

  WEFT_MODULE(WordErrorRate, errors, words)

 private:
  MetricState errors;  // i64[]
  MetricState words;   // i64[]
};

}  // namespace weft::nn
