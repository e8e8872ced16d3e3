#pragma once

#include <weft/backends/cuda/launch.h>

namespace weft::detail::cuda {

/// For `conv`, `conv_data_gradient` and `conv_weight_gradient`.
Launch prepare_convolution(const Step& step, const Target& target);

}  // namespace weft::detail::cuda
