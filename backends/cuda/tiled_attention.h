#pragma once

#include <weft/backends/cuda/launch.h>

#include <optional>

namespace weft::detail::cuda {

/// `attention` or `attention_backward` on the kernels in device/tiled_attention.cuh, or nothing if they do
/// not take the case.
std::optional<Launch> prepare_tiled_attention(const Step& step, const Target& target);

}  // namespace weft::detail::cuda
