#pragma once

#include <weft/core/tensor.h>

#include <string_view>

// Checks of arguments. Each throws in the name of `who`, about its argument `what`.
namespace weft::detail {

/// Requires a finite number above 0.
void require_positive(std::string_view who, std::string_view what, double value);
/// Requires a finite number, 0 or more.
void require_nonnegative(std::string_view who, std::string_view what, double value);
/// Requires a number from 0 up to but not including 1.
void require_decay_rate(std::string_view who, std::string_view what, double value);
/// Requires a number from 0 to 1, and returns it.
double require_fraction(std::string_view who, std::string_view what, double value);
/// Requires a size of 1 or more, and returns it.
int64_t require_size(std::string_view who, std::string_view what, int64_t size);

void require_defined(std::string_view who, std::string_view what, const Tensor& x);
void require_floating(std::string_view who, std::string_view what, const Tensor& x);

}  // namespace weft::detail
