#pragma once

#include <weft/core/function_ref.h>

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

struct pcre2_real_code_8;

namespace weft::detail::tokenizers {

/// What `\w` means to Hugging Face's library, to be put in a character class.
inline constexpr std::string_view kWordCharacters = R"(\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\p{Join_Control})";

/// A compiled pattern in PCRE2's syntax, for valid UTF-8. Threads may share one.
class Regex {
 public:
  explicit Regex(std::string_view pattern);

  /// Calls `visit` with the bounds of each match, from left to right.
  void for_each_match(std::string_view text, FunctionRef<void(size_t begin, size_t end)> visit) const;

 private:
  std::shared_ptr<pcre2_real_code_8> code_;
};

/// A pattern from tokenizer.json, which is written for Oniguruma, in PCRE2's syntax. Throws where the two
/// would disagree.
std::string from_oniguruma(std::string_view pattern);

}  // namespace weft::detail::tokenizers
