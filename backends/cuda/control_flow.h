#pragma once

#include <weft/backends/cuda/launch.h>

namespace weft::detail::cuda {

/// The host reads the predicates of these two, so they come between CUDA graphs.
Launch prepare_cond(const Step& step, const Target& target);
Launch prepare_while(const Step& step, const Target& target);
Launch prepare_scan(const Step& step, const Target& target);

}  // namespace weft::detail::cuda
