#pragma once

#include <weft/core/backend.h>

namespace weft::detail::reference {

/// Interprets graphs one primitive at a time, with plain loops on libm. It shares no kernel and no
/// optimisation with the other back ends, so that it can judge them.
Backend& backend();

}  // namespace weft::detail::reference
