#pragma once

#include "core/op_cases.h"

namespace weft::test {

/// The rows of `op_cases()` for convolution, pooling, resizing, and batch and group norm.
std::vector<OpCase> image_cases();

}  // namespace weft::test
