#pragma once

#include <weft/backends/cpu/convolution/convolution.h>

#include <optional>

// The ways to compute a convolution, among which `choose_kernel` chooses. No operand is empty. All read and
// write channels-last images where they lie, and the thread count changes no result.
namespace weft::detail::cpu {

/// For f32. Nothing if oneDNN has only its reference loops for it, or needs more than `kWorkspaceLimit`.
std::optional<ConvolutionKernel> onednn_kernel(const Convolution& conv, bool has_bias);

/// For f32 and f64: matrix products with a few of the windows at a time, each in a row. `mirror` is as for
/// `Windows`.
ConvolutionKernel unfolding_kernel(const Convolution& conv, bool mirror = false);

/// Whether `winograd_kernel` can compute it: f32, one group, and a 3 x 3 window that moves a pixel at a time.
bool fits_winograd(const Convolution& conv);
ConvolutionKernel winograd_kernel(const Convolution& conv);

/// For bf16 and f16: an f32 kernel on about `piece_elements` of x and y at a time. The result is rounded
/// once.
ConvolutionKernel widening_kernel(const Convolution& conv, bool has_bias, int64_t piece_elements = 2 << 20);

}  // namespace weft::detail::cpu
