#pragma once

#include <weft/backends/cuda/launch.h>

namespace weft::detail::cuda {

/// The inputs of `attention_backward` that come before attention's own.
inline constexpr size_t kSavedForBackward = 3;

/// For `attention` and `attention_backward`, whose inputs may have any strides.
Launch prepare_attention(const Step& step, const Target& target);

}  // namespace weft::detail::cuda
