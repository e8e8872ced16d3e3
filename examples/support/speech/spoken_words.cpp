#include "support/speech/spoken_words.h"

#include <weft/core/error.h>

#include <utf8proc.h>

#include <cstdlib>
#include <memory>

namespace support {
namespace {

utf8proc_int32_t as_spoken(utf8proc_int32_t character, void* /*unused*/) {
  constexpr utf8proc_int32_t kDropped = 0xAD;  // the soft hyphen, which UTF8PROC_IGNORE removes
  if (character == U'\'' || character == U'’') return kDropped;
  const utf8proc_category_t category = utf8proc_category(character);
  const bool is_punctuation = category >= UTF8PROC_CATEGORY_PC && category <= UTF8PROC_CATEGORY_PO;
  return is_punctuation ? ' ' : character;
}

}  // namespace

std::string spoken_words(std::string_view text) {
  constexpr int kOptions = UTF8PROC_COMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE;
  utf8proc_uint8_t* bytes = nullptr;
  const utf8proc_ssize_t size =
      utf8proc_map_custom(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &bytes,
                          static_cast<utf8proc_option_t>(kOptions), as_spoken, nullptr);
  const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> owner(bytes, std::free);
  if (size < 0) weft::fail("cannot compare the words of a text: ", utf8proc_errmsg(size));
  return {bytes, bytes + size};
}

}  // namespace support
