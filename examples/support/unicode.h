#pragma once

#include <weft/io/detail/text_encoding.h>

namespace support {

using weft::detail::normalize_text;
using weft::detail::printable;

}  // namespace support
