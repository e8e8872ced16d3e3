#pragma once

#include <weft/core/text.h>

#include <cstdio>

namespace weft::detail {

/// Writes a line to standard error, about a wait or a fault that is no error.
template <class... Parts>
void notify(const Parts&... parts) {
  std::fputs(concat("hub: ", parts..., '\n').c_str(), stderr);
}

}  // namespace weft::detail
