#include <weft/core/error.h>
#include <weft/io/detail/text_encoding.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

namespace weft::detail {
namespace {

using namespace std::string_view_literals;

constexpr char32_t kReplacement = 0xFFFD;
/// Stands for bytes that encode no character.
constexpr char32_t kBroken = 0x110000;
constexpr std::string_view kUtf8Mark = "\xEF\xBB\xBF";

bool is_high_surrogate(char32_t unit) { return unit >= 0xD800 && unit < 0xDC00; }
bool is_low_surrogate(char32_t unit) { return unit >= 0xDC00 && unit < 0xE000; }
bool is_character(char32_t code) {
  return code <= 0x10FFFF && !is_high_surrogate(code) && !is_low_surrogate(code);
}

bool is_printable(char32_t code) {
  const bool control = code < 0x20 || (code >= 0x7F && code < 0xA0);
  return control ? code == '\t' || code == '\n' : code != 0xFFFE && code != 0xFFFF && code != kBroken;
}

int utf8_length(char32_t code) {
  if (code < 0x80) return 1;
  if (code < 0x800) return 2;
  return code < 0x10000 ? 3 : 4;
}

/// Removes one character from the front of `bytes`, or one byte if no character starts there.
char32_t take_utf8(std::string_view& bytes) {
  const auto lead = static_cast<uint8_t>(bytes.front());
  bytes.remove_prefix(1);
  if (lead < 0x80) return lead;

  const int followers = std::countl_one(lead) - 1;
  if (followers < 1 || followers > 3 || std::ssize(bytes) < followers) return kBroken;
  char32_t code = lead & (0x3F >> followers);
  for (const char follower : bytes.substr(0, followers)) {
    if ((follower & 0xC0) != 0x80) return kBroken;
    code = (code << 6) | (follower & 0x3F);
  }
  if (!is_character(code) || utf8_length(code) != followers + 1) return kBroken;
  bytes.remove_prefix(followers);
  return code;
}

/// UTF-16 or UTF-32. Its byte-order mark is one unit long.
struct WideEncoding {
  std::string_view mark;
  std::endian order;

  /// The unit at the front of `bytes`.
  char32_t first_unit(std::string_view bytes) const {
    const size_t size = mark.size();
    if (bytes.size() < size) return kBroken;
    char32_t unit = 0;
    for (size_t i = 0; i < size; ++i) {
      unit = (unit << 8) | static_cast<uint8_t>(bytes[order == std::endian::big ? i : size - 1 - i]);
    }
    return unit;
  }

  std::string to_utf8(std::string_view bytes, std::string_view if_broken) const {
    std::string text;
    for (size_t offset = mark.size(); offset < bytes.size(); offset += mark.size()) {
      char32_t code = first_unit(bytes.substr(offset));
      if (is_high_surrogate(code)) {
        if (const char32_t low = first_unit(bytes.substr(offset + mark.size())); is_low_surrogate(low)) {
          code = 0x10000 + ((code - 0xD800) << 10) + (low - 0xDC00);
          offset += mark.size();
        }
      }
      if (is_character(code)) {
        append_utf8(text, code);
      } else {
        text += if_broken;
      }
    }
    return text;
  }
};

// UTF-32 comes first because its little-endian mark begins with UTF-16's.
constexpr std::array<WideEncoding, 4> kWideEncodings{{{"\xFF\xFE\0\0"sv, std::endian::little},
                                                      {"\0\0\xFE\xFF"sv, std::endian::big},
                                                      {"\xFF\xFE"sv, std::endian::little},
                                                      {"\xFE\xFF"sv, std::endian::big}}};

/// CRLF and lone CR both become LF.
std::string with_lf_line_ends(std::string_view text) {
  std::string result;
  result.reserve(text.size());
  char previous = 0;
  for (const char byte : text) {
    if (byte != '\n' || previous != '\r') result += byte == '\r' ? '\n' : byte;
    previous = byte;
  }
  return result;
}

const WideEncoding* wide_encoding_of(std::string_view bytes) {
  const auto* found = std::ranges::find_if(
      kWideEncodings, [&](const WideEncoding& encoding) { return bytes.starts_with(encoding.mark); });
  return found == kWideEncodings.end() ? nullptr : found;
}

std::string normalize(std::string_view bytes, std::string_view if_broken) {
  if (const WideEncoding* wide = wide_encoding_of(bytes)) {
    return with_lf_line_ends(wide->to_utf8(bytes, if_broken));
  }
  if (bytes.starts_with(kUtf8Mark)) bytes.remove_prefix(kUtf8Mark.size());
  return with_lf_line_ends(bytes);
}

int64_t line_at(std::string_view text, size_t offset) {
  return 1 + std::ranges::count(text.substr(0, offset), '\n');
}

struct Utf8Survey {
  size_t first_broken = std::string_view::npos;
  bool has_long_characters = false;
};

Utf8Survey survey_utf8(std::string_view text) {
  Utf8Survey survey;
  for (std::string_view rest = text; !rest.empty();) {
    const size_t offset = text.size() - rest.size();
    const char32_t code = take_utf8(rest);
    if (code == kBroken) {
      survey.first_broken = std::min(survey.first_broken, offset);
    } else if (code >= 0x80) {
      survey.has_long_characters = true;
    }
  }
  return survey;
}

std::string from_windows_1252(std::string_view bytes) {
  // Bytes 0x80 to 0x9F, five of which mean nothing. The rest are Latin-1.
  constexpr std::u16string_view kExtras = u"€\0‚ƒ„…†‡ˆ‰Š‹Œ\0Ž\0\0‘’“”•–—˜™š›œ\0žŸ"sv;
  static_assert(kExtras.size() == 32);
  // Western words are mostly ASCII. Cyrillic, Greek and East Asian code pages give long runs of high bytes.
  constexpr int kLongestRun = 4;

  std::string text;
  int run = 0;
  for (size_t offset = 0; offset < bytes.size(); ++offset) {
    const auto byte = static_cast<uint8_t>(bytes[offset]);
    const char32_t code = byte >= 0x80 && byte < 0xA0 ? kExtras[byte - 0x80] : byte;
    run = byte >= 0xC0 ? run + 1 : 0;
    if (code == 0 || run > kLongestRun) {
      fail("line ", line_at(bytes, offset), " is neither UTF-8 nor Windows-1252; save the file as UTF-8");
    }
    append_utf8(text, code);
  }
  return text;
}

}  // namespace

void append_utf8(std::string& text, char32_t code) {
  constexpr std::array<uint32_t, 4> kLeadBits{0x00, 0xC0, 0xE0, 0xF0};
  const int followers = utf8_length(code) - 1;
  text += static_cast<char>(kLeadBits[followers] | (code >> (6 * followers)));
  for (int left = followers - 1; left >= 0; --left) {
    text += static_cast<char>(0x80 | ((code >> (6 * left)) & 0x3F));
  }
}

std::string normalize_text(std::string_view bytes) { return normalize(bytes, "\uFFFD"); }

DecodedText decode_text(std::string_view bytes) {
  std::string text = normalize(bytes, "\xFF");  // which the survey finds, as it is never UTF-8
  if (const size_t nul = text.find('\0'); nul != std::string::npos) {
    fail("line ", line_at(text, nul),
         " holds a NUL byte, as workbooks, compressed files and UTF-16 with no byte-order mark do; "
         "save it as plain text in UTF-8");
  }
  const Utf8Survey survey = survey_utf8(text);
  if (survey.first_broken == std::string::npos) return {std::move(text)};
  if (survey.has_long_characters || bytes.starts_with(kUtf8Mark) || wide_encoding_of(bytes) != nullptr) {
    fail("line ", line_at(text, survey.first_broken),
         " holds bytes that are damaged or in another encoding; save the whole file as UTF-8");
  }
  return {from_windows_1252(text), true};
}

std::string printable(std::string_view bytes) {
  std::string text;
  while (!bytes.empty()) {
    const char32_t code = take_utf8(bytes);
    append_utf8(text, is_printable(code) ? code : kReplacement);
  }
  return text;
}

std::string readable(std::string_view message) {
  constexpr size_t kKeptAtEachEnd = 1000;
  if (message.size() <= 2 * kKeptAtEachEnd) return printable(message);
  return concat(printable(message.substr(0, kKeptAtEachEnd)), " ... ",
                printable(message.substr(message.size() - kKeptAtEachEnd)));
}

std::string excerpt(std::string_view text) {
  constexpr int kMostCharacters = 40;
  std::string_view rest = text;
  for (int count = 0; count < kMostCharacters && !rest.empty() && rest.front() != '\n'; ++count) {
    take_utf8(rest);
  }
  return concat('"', printable(text.substr(0, text.size() - rest.size())), rest.empty() ? "" : "...", '"');
}

std::string_view trimmed(std::string_view text) {
  for (size_t before = std::string_view::npos; text.size() != before;) {
    before = text.size();
    for (const std::string_view space : {" "sv, "\t"sv, "\u00A0"sv}) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return lower;
}

}  // namespace weft::detail
