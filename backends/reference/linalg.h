#pragma once

#include <weft/backends/reference/kernels.h>

namespace weft::detail::reference {

/// Any of the ops from `eigh` to `triangular_solve`. `types` are those of the results.
std::vector<Array> linear_algebra(Op op, const Attrs& attrs, Operands operands, TypeSpan types);

}  // namespace weft::detail::reference
