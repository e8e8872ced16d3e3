#pragma once

#include <weft/backends/cuda/launch.h>

namespace weft::detail::cuda {

/// For `softmax` and `softmax_backward`.
Launch prepare_softmax(const Step& step, const Target& target);
Launch prepare_norm(const Step& step, const Target& target);
Launch prepare_norm_backward(const Step& step, const Target& target);
Launch prepare_cross_entropy(const Step& step, const Target& target);
Launch prepare_cross_entropy_backward(const Step& step, const Target& target);

}  // namespace weft::detail::cuda
