#include <weft/core/text.h>
#include <weft/io/tokenizers/byte_alphabet.h>
#include <weft/io/tokenizers/decoder.h>

#include <utility>

namespace weft::detail::tokenizers {
namespace {

void replace_all(std::string& text, std::string_view from, std::string_view to) {
  std::string result;
  size_t done = 0;
  for (size_t found = text.find(from); found != std::string::npos; found = text.find(from, done)) {
    result.append(text, done, found - done).append(to);
    done = found + from.size();
  }
  if (done > 0) text = std::move(result.append(text, done));
}

}  // namespace

std::string Decoder::bytes_of(std::string_view token, bool is_first) const {
  if (kind == Kind::byte_level) return bytes_spelled_by(token);
  std::string text;
  if (is_first) {
    text = token;
  } else if (kind == Kind::word_piece && token.starts_with(prefix)) {
    text = token.substr(prefix.size());
  } else {
    text = concat(' ', token);
  }
  if (cleans_up) close_up_punctuation(text);
  return text;
}

void close_up_punctuation(std::string& text) {
  for (const std::string_view spaced : {" .", " ?", " !", " ,"}) replace_all(text, spaced, spaced.substr(1));
  replace_all(text, " ' ", "'");
  for (const std::string_view spaced : {" n't", " 'm", " 's", " 've", " 're"}) {
    replace_all(text, spaced, spaced.substr(1));
  }
}

}  // namespace weft::detail::tokenizers
