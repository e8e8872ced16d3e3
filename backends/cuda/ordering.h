#pragma once

#include <weft/backends/cuda/launch.h>

namespace weft::detail::cuda {

Launch prepare_cumsum(const Step& step, const Target& target);
Launch prepare_argsort(const Step& step, const Target& target);

}  // namespace weft::detail::cuda
