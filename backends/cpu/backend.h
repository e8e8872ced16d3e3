#pragma once

#include <weft/core/backend.h>

namespace weft::detail::cpu {

Backend& backend();

}  // namespace weft::detail::cpu
