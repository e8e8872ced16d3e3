#pragma once

#include <weft/backends/cuda/launch.h>

#include <optional>

namespace weft::detail::cuda {

/// Whether cuBLAS can read the matrices of `view` [batch, rows, columns] where they lie.
bool is_plain_matrix(const View& view);

/// a [batch, m, k] times b [batch, k, n], plus any bias [n], into dense rows of `to`. The launch takes a, b,
/// `to` and then the bias. Nothing if cuBLASLt has no kernel for it.
std::optional<Launch> prepare_product(const View& a, const View& b, const View& to, const View* bias,
                                      const Target& target);

}  // namespace weft::detail::cuda
