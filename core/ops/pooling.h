#pragma once

#include <weft/core/ops/window.h>
#include <weft/core/tensor.h>

#include <optional>

// Inputs are floats of shape [batch, size..., channels], with 1 to 3 sizes. Elements after the last whole
// window are left out.
namespace weft {

struct MaxPoolOptions {
  /// Defaults to the window.
  std::optional<PerAxis> stride;
  /// Narrower than the window. It is never the largest element.
  Padding padding = 0;

  bool operator==(const MaxPoolOptions&) const = default;
};

/// The largest element of each window, or NaN if it holds one. Of equal ones, the first gets the gradient.
Tensor max_pool(const Tensor& x, const PerAxis& window, const MaxPoolOptions& options = {});

struct AvgPoolOptions {
  /// Defaults to the window.
  std::optional<PerAxis> stride;
  /// Narrower than the window.
  Padding padding = 0;
  /// Whether padding counts as zeros, as in PyTorch, or is left out of the mean.
  bool count_include_pad = true;

  bool operator==(const AvgPoolOptions&) const = default;
};

/// The mean of each window.
Tensor avg_pool(const Tensor& x, const PerAxis& window, const AvgPoolOptions& options = {});

/// `max` and `mean` over all spatial axes, giving [batch, channels].
Tensor global_max_pool(const Tensor& x);
Tensor global_avg_pool(const Tensor& x);

}  // namespace weft
