#pragma once

#include <weft/core/ir/attrs.h>

#include <cstddef>
#include <span>

namespace weft::detail::mpi {

/// Makes `count` elements of `result` from those of each of `parts`, in their order. It may be one of them.
void combine_parts(Combine combine, DType dtype, std::span<const std::byte* const> parts, int64_t count,
                   std::byte* result);

}  // namespace weft::detail::mpi
