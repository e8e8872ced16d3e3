#pragma once

#include <weft/core/checks.h>

#include <string_view>

// The complaints that layers share. Each throws in the name of `who`, about its argument `what`.
namespace weft::detail {

/// Requires floats of shape [..., features].
void require_features(std::string_view who, std::string_view what, const Tensor& x, int64_t features);
/// Requires that `weight` [out, in] can multiply `x`: shape [..., in], and the same dtype and device.
void require_fits_weight(std::string_view who, std::string_view what, const Tensor& x, const Tensor& weight);

}  // namespace weft::detail
