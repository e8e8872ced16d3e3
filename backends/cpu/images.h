#pragma once

#include <weft/backends/cpu/launch.h>

// The steps that work on channels-last images.
namespace weft::detail::cpu {

/// For any of the three convolution ops.
int64_t convolution_workspace_bytes(const Step& step);
Launch prepare_convolution(const Step& step);

/// For either kind of pooling, forward or backward, in f32.
Launch prepare_pooling(const Step& step);

Launch prepare_batch_norm(const Step& step);
Launch prepare_batch_norm_backward(const Step& step);

}  // namespace weft::detail::cpu
