#pragma once

#include <weft/io/tokenizer.h>
#include <weft/io/tokenizers/added_tokens.h>
#include <weft/io/tokenizers/byte_pairs.h>
#include <weft/io/tokenizers/decoder.h>
#include <weft/io/tokenizers/frame.h>
#include <weft/io/tokenizers/normalizer.h>
#include <weft/io/tokenizers/pre_tokenizer.h>
#include <weft/io/tokenizers/vocabulary.h>
#include <weft/io/tokenizers/word_piece.h>

#include <map>
#include <optional>
#include <string>
#include <variant>

namespace weft::detail {
namespace tokenizers {

/// Every token: those that the model builds words from, and the added ones. A token may be both.
struct Tokens {
  Vocabulary of_model;
  /// The ids that only added tokens have.
  Vocabulary beyond_model;
  /// By id.
  std::map<int32_t, AddedToken> added;

  std::optional<int32_t> id_of(std::string_view token) const {
    const std::optional<int32_t> id = of_model.id_of(token);
    return id ? id : beyond_model.id_of(token);
  }

  /// One more than the largest id.
  int32_t size() const { return std::max(of_model.size(), beyond_model.size()); }

  bool is_special(int32_t id) const {
    const auto found = added.find(id);
    return found != added.end() && found->second.special;
  }
};

}  // namespace tokenizers

struct TokenizerImpl {
  tokenizers::Tokens tokens;

  // The stages, in the order in which text meets them.
  tokenizers::AddedTokenFinder added_in_original;
  tokenizers::Normalizer normalizer;
  tokenizers::AddedTokenFinder added_in_normalized;
  tokenizers::PreTokenizer pre_tokenizer;
  std::variant<tokenizers::WordPiece, tokenizers::BytePairs> model;
  tokenizers::Frame single_frame, pair_frame;
  tokenizers::Decoder decoder;

  io::SpecialIds special_ids;
  std::optional<int64_t> model_max_length;
  io::Side truncation_side = io::Side::right;
  io::Side padding_side = io::Side::right;
  bool closes_up_punctuation = false;

  /// What saving needs besides the tokens and the merges: see `Description`.
  std::string pipeline_json, config_json;
};

}  // namespace weft::detail
