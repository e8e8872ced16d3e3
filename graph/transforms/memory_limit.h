#pragma once

#include <weft/graph/transforms/stage.h>

#include <optional>
#include <string_view>

namespace weft::detail {

/// How large the arena of a call may be, for all its memory to stay within `limit` and the device's. If it
/// needs more than that, throws an error that names `function` and its largest buffers.
int64_t arena_allowance(const Stage& compiled, std::optional<int64_t> limit, std::string_view function);

}  // namespace weft::detail
