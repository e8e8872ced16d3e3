#pragma once

#include <weft/io/tokenizers/vocabulary.h>

#include <boost/unordered/unordered_flat_map.hpp>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace weft::detail::tokenizers {

/// Two tokens that may be joined.
using Merge = std::pair<std::string, std::string>;

/// From a line of merges.txt: two tokens with a space between them.
Merge parse_merge(std::string_view line);

/// GPT-2's model (Sennrich et al., 2016, on bytes): starts from a word's bytes, and joins the neighbours
/// whose merge was learned earliest until no merge applies.
class BytePairs {
 public:
  struct Options {
    /// Stands for a byte that the vocabulary lacks. Without one, such a byte is dropped.
    std::optional<int32_t> unknown_id;
    /// One `unknown_id` for a run of such bytes.
    bool fuses_unknowns = false;
    /// A word that is in the vocabulary is one token, whether or not the merges lead to it.
    bool takes_whole_words = false;
  };

  /// `merges` are in the order in which they were learned.
  BytePairs(const Vocabulary& vocabulary, const std::vector<Merge>& merges, const Options& options);

  /// Takes O(n log n) time for a word of n bytes.
  void encode(std::string_view word, const Vocabulary& vocabulary, std::vector<int32_t>& ids) const;

  std::vector<Merge> merges(const Vocabulary& vocabulary) const;

 private:
  struct Rule {
    int32_t rank;
    int32_t result;
  };

  /// Merges the ids from `first` on, in place.
  void merge(std::vector<int32_t>& ids, size_t first) const;

  Options options_;
  std::array<std::optional<int32_t>, 256> byte_ids_;
  boost::unordered_flat_map<std::pair<int32_t, int32_t>, Rule> rules_;
};

}  // namespace weft::detail::tokenizers
