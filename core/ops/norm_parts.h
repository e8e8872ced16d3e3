#pragma once

#include <weft/core/tensor.h>

#include <string_view>

// What the norms share with each other and with `relu`.
namespace weft::detail {

/// A weight or bias for the last axis of `x`, in the dtype that a norm computes in, or `neutral` throughout
/// if it is undefined.
Tensor affine_part(std::string_view op, std::string_view role, const Tensor& part, int neutral,
                   const Tensor& x);

/// If `x` is being traced and is a batch norm's result, that batch norm again with its ReLU; otherwise
/// undefined. `simplify` merges the two unless something else uses `x`.
Tensor rectified_batch_norm(const Tensor& x);

}  // namespace weft::detail
