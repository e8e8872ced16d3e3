#include <weft/backends/cpu/convolution/methods.h>
#include <weft/backends/cpu/convolution/windows.h>
#include <weft/core/error.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <string_view>

namespace weft::detail::cpu {
namespace {

using Pass = Convolution::Pass;

// Channels that fill the widest vector, and those that leave most of any unused.
constexpr int64_t kWide = 16;
constexpr int64_t kNarrow = 4;

bool winograd_is_allowed() {
  const char* variable = std::getenv("WEFT_CPU_WINOGRAD");
  const std::string_view text = variable == nullptr ? "" : variable;
  if (!text.empty() && text != "0" && text != "1") {
    fail("WEFT_CPU_WINOGRAD is \"", text, "\"; set it to 0 or 1, or leave it unset");
  }
  return text != "0";
}

/// The transforms of the images are repaid by the channels, and those of the weight by the pixels.
bool suits_winograd(const Convolution& conv) {
  const auto& [down, across, unused] = conv.sliding.axes;
  return fits_winograd(conv) && std::min(conv.in, conv.out) >= kWide &&
         std::min(down.places, across.places) >= 3 && conv.sliding.batch * conv.sliding.places() >= 64 &&
         winograd_is_allowed();
}

/// Whether windows over y would fill a matrix product's vectors where y's own channels would not.
bool suits_mirroring(const Convolution& conv) {
  if (!can_mirror(conv) || conv.in < kWide) return false;
  if (conv.pass == Pass::weight_gradient) return conv.out < kWide;
  return conv.pass == Pass::forward && conv.out <= kNarrow && conv.sliding.taps() > 1;
}

bool suits_unfolding(const Convolution& conv) {
  // oneDNN's weight gradient is fast only on blocked images.
  if (conv.pass == Pass::weight_gradient) return conv.in / conv.groups >= kWide;
  if (conv.pass == Pass::forward || conv.groups > 1 || conv.out < kWide) return false;
  // Where windows do not overlap oneDNN is no faster, and wants a whole image of workspace for each task.
  const auto stands_apart = [](const SlidingAxis& axis) { return axis.window <= axis.stride; };
  return conv.in <= kNarrow ||
         (conv.sliding.taps() > 1 && std::ranges::all_of(conv.sliding.axes, stands_apart));
}

/// For a result that sums over nothing.
ConvolutionKernel filling_kernel(const Convolution& conv) {
  return {.run = [bytes = conv.result_elements() * size_of(conv.dtype),
                  bias_bytes = conv.bias_elements() * size_of(conv.dtype)](const ConvolutionOperands& x) {
    auto* result = static_cast<std::byte*>(x.result);
    if (x.bias == nullptr) {
      std::fill_n(result, bytes, std::byte{0});
      return;
    }
    for (int64_t at = 0; at < bytes; at += bias_bytes) std::memcpy(result + at, x.bias, bias_bytes);
  }};
}

}  // namespace

ConvolutionKernel choose_kernel(const Convolution& conv, bool has_bias) {
  if (std::min({conv.x_elements(), conv.y_elements(), conv.weight_elements()}) == 0)
    return filling_kernel(conv);
  if (widen_half(conv.dtype) != conv.dtype) return widening_kernel(conv, has_bias);
  if (suits_winograd(conv)) return winograd_kernel(conv);
  if (suits_mirroring(conv)) return unfolding_kernel(conv, /*mirror=*/true);
  if (conv.dtype == DType::f32 && !suits_unfolding(conv)) {
    if (std::optional kernel = onednn_kernel(conv, has_bias)) return *std::move(kernel);
  }
  return unfolding_kernel(conv);
}

}  // namespace weft::detail::cpu
