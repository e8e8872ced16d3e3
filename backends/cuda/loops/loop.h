#pragma once

#include <weft/backends/cuda/launch.h>

namespace weft::detail::cuda {

/// If the step's kernel reduces, that applies to its last `totals` outputs, which have one shape and dtype.
Launch prepare_loop(const Step& step, const Target& target, size_t totals = 1);

}  // namespace weft::detail::cuda
