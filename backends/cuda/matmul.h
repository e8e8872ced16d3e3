#pragma once

#include <weft/backends/cuda/launch.h>

namespace weft::detail::cuda {

/// The operands may have any strides. The output of a bf16 or f16 product may be f32.
Launch prepare_matmul(const Step& step, const Target& target);

}  // namespace weft::detail::cuda
