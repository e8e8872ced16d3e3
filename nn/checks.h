#pragma once

#include <weft/core/tensor.h>

#include <string_view>

// The complaints that layers and losses share. Each throws in the name of `who`, about its argument `what`.
namespace weft::detail {

/// Requires a finite number above 0.
void require_positive(std::string_view who, std::string_view what, double value);
/// Requires a number from 0 to 1, and returns it.
double require_fraction(std::string_view who, std::string_view what, double value);
/// Requires a size of 1 or more, and returns it.
int64_t require_size(std::string_view who, std::string_view what, int64_t size);

void require_defined(std::string_view who, std::string_view what, const Tensor& x);
void require_floating(std::string_view who, std::string_view what, const Tensor& x);
/// Requires floats of shape [..., features].
void require_features(std::string_view who, std::string_view what, const Tensor& x, int64_t features);
/// Requires that `weight` [out, in] can multiply `x`: shape [..., in], and the same dtype and device.
void require_fits_weight(std::string_view who, std::string_view what, const Tensor& x, const Tensor& weight);

}  // namespace weft::detail
