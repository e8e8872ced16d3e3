#pragma once

#include <weft/backends/cuda/launch.h>

namespace weft::detail::cuda {

Launch prepare_print(const Step& step, const Target& target);
Launch prepare_check_nan(const Step& step, const Target& target);

}  // namespace weft::detail::cuda
