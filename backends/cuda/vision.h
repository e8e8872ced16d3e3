#pragma once

#include <weft/backends/cuda/launch.h>

// The memory-bound ops between convolutions, in fewer passes than their definitions take.
namespace weft::detail::cuda {

Launch prepare_batch_norm(const Step& step, const Target& target);
Launch prepare_batch_norm_backward(const Step& step, const Target& target);
Launch prepare_max_pool_backward(const Step& step, const Target& target);

}  // namespace weft::detail::cuda
