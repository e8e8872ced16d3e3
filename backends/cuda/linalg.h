#pragma once

#include <weft/backends/cuda/launch.h>

namespace weft::detail::cuda {

/// For `eigh`, `qr`, `svd`, `cholesky`, `solve` and `triangular_solve`.
Launch prepare_linalg(const Step& step, const Target& target);

}  // namespace weft::detail::cuda
