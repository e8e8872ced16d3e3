#pragma once

#include <weft/backends/cpu/launch.h>

namespace weft::detail::cpu {

/// For any of the ops from `eigh` to `triangular_solve`.
Launch prepare_linear_algebra(const Step& step);

/// For f32 matrices whose rows or columns are contiguous.
Launch prepare_gram(const Step& step);

}  // namespace weft::detail::cpu
