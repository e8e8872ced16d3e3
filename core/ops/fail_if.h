#pragma once

#include <weft/core/tensor.h>

#include <string_view>

namespace weft {

/// Throws a `ValueError` with `message` each time this point is reached and `condition`, a bool tensor, is
/// true anywhere. A compiled call that throws it changes no variable.
void fail_if(const Tensor& condition, std::string_view message);

}  // namespace weft
