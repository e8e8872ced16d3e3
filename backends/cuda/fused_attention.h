#pragma once

#include <weft/backends/cuda/launch.h>

#include <optional>

namespace weft::detail::cuda {

/// `attention` or `attention_backward` on cuDNN, or nothing if it does not support the case. The inputs may
/// have any strides.
std::optional<Launch> prepare_fused_attention(const Step& step, const Target& target);

}  // namespace weft::detail::cuda
