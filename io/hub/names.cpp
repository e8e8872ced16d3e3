#include <weft/io/hub/names.h>

#include <algorithm>

namespace weft::detail {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_word(char c) { return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }

bool is_half_of_name(std::string_view text) {
  return !text.empty() && text.size() <= 96 && is_word(text.front()) && is_word(text.back()) &&
         std::ranges::all_of(text, [](char c) { return is_word(c) || c == '-' || c == '.'; });
}

}  // namespace

bool is_model_name(std::string_view text) {
  // "--" stands for the slash in the cache.
  if (text.find("--") != kNowhere || text.find("..") != kNowhere) return false;
  const size_t slash = text.find('/');
  if (slash == kNowhere) return is_half_of_name(text);
  return is_half_of_name(text.substr(0, slash)) && is_half_of_name(text.substr(slash + 1));
}

bool is_commit_hash(std::string_view text) {
  return text.size() == 40 &&
         std::ranges::all_of(text, [](char c) { return is_digit(c) || (c >= 'a' && c <= 'f'); });
}

bool is_blob_name(std::string_view text) {
  return !text.empty() && text.size() <= 128 &&
         std::ranges::all_of(text, [](char c) { return is_word(c) || c == '-'; });
}

bool is_inner_path(std::string_view text) {
  if (std::ranges::any_of(text, [](unsigned char c) { return c < ' ' || c == '\\'; })) return false;
  while (true) {
    const size_t slash = text.find('/');
    const std::string_view part = text.substr(0, slash);
    if (part.empty() || part == "." || part == "..") return false;
    if (slash == kNowhere) return true;
    text.remove_prefix(slash + 1);
  }
}

}  // namespace weft::detail
