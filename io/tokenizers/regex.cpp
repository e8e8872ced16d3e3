#include <weft/core/error.h>
#include <weft/io/tokenizers/regex.h>
#include <weft/io/tokenizers/unicode.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <array>
#include <new>

namespace weft::detail::tokenizers {
namespace {

PCRE2_SPTR units_of(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.data()); }

std::string message_of(int error) {
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(error, message.data(), message.size());
  return reinterpret_cast<const char*>(message.data());
}

}  // namespace

Regex::Regex(std::string_view pattern) {
  int error = 0;
  PCRE2_SIZE offset = 0;
  constexpr uint32_t kOptions = PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C;
  code_.reset(pcre2_compile(units_of(pattern), pattern.size(), kOptions, &error, &offset, nullptr),
              pcre2_code_free);
  if (!code_) fail("cannot compile the pattern \"", pattern, "\": ", message_of(error));
  // If this fails, the pattern is interpreted.
  pcre2_jit_compile(code_.get(), PCRE2_JIT_COMPLETE);
}

void Regex::for_each_match(std::string_view text, FunctionRef<void(size_t, size_t)> visit) const {
  const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  if (!match) throw std::bad_alloc();
  const PCRE2_SIZE* bounds = pcre2_get_ovector_pointer(match.get());

  for (size_t position = 0; position < text.size();) {
    // Checking the UTF-8 again for each match would take quadratic time.
    const int result = pcre2_match(code_.get(), units_of(text), text.size(), position, PCRE2_NO_UTF_CHECK,
                                   match.get(), nullptr);
    if (result == PCRE2_ERROR_NOMATCH) return;
    if (result < 0) {
      fail("Tokenizer: cannot split the text into words: ", message_of(result), "; use shorter texts");
    }
    visit(bounds[0], bounds[1]);
    position = bounds[1];
    if (bounds[0] == bounds[1] && position < text.size()) read_character(text, position);
  }
}

std::string from_oniguruma(std::string_view pattern) {
  const auto refuse = [&](std::string_view what) {
    fail("the pattern \"", pattern, "\" is not supported, because it has ", what);
  };
  std::string result;
  bool in_class = false;
  for (std::string_view rest = pattern; !rest.empty();) {
    size_t length = rest[0] == '\\' ? 2 : 1;
    if (rest.starts_with("\\p{") || rest.starts_with("\\P{") || rest.starts_with("\\x{")) {
      length = std::min(rest.find('}'), rest.size()) + 1;
    }
    const std::string_view element = rest.substr(0, length);
    if (element.size() == 2 && std::string_view("wWbBhHvV").find(element[1]) != std::string_view::npos) {
      refuse(element);
    }
    if (in_class && (element == "[" || rest.starts_with("&&"))) refuse("a class inside a class");
    if (!in_class && rest.starts_with("}+")) refuse("a repeated count");
    // One of them turns off the compiler, and the interpreter may take gigabytes.
    if (!in_class && rest.starts_with("(*")) refuse("a verb such as (*ACCEPT)");
    if (element == "[" || element == "]") in_class = element == "[";
    // PCRE2's \s also takes U+180E.
    result += element == "\\s" ? "\\p{White_Space}" : element == "\\S" ? "\\P{White_Space}" : element;
    rest.remove_prefix(element.size());
  }
  return result;
}

}  // namespace weft::detail::tokenizers
