#include <weft/core/text.h>
#include <weft/core/version.h>

namespace weft {

std::string_view version() {
  static const std::string text =
      detail::concat(WEFT_VERSION_MAJOR, '.', WEFT_VERSION_MINOR, '.', WEFT_VERSION_PATCH);
  return text;
}

}  // namespace weft
