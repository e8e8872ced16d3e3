#pragma once

#include <weft/core/tensor.h>

#include <string_view>
#include <vector>

namespace weft {

/// NumPy's matrix product: leading axes broadcast, and a vector counts as a row on the left and as a column
/// on the right. bf16 and f16 accumulate in f32.
Tensor matmul(const Tensor& a, const Tensor& b);

/// x [..., in] times the transpose of weight [out, in], plus bias [out] if it is defined.
/// All must have one dtype: promoting a whole weight on every call is rarely meant.
Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias = {});

/// Einstein summation, as in NumPy: `einsum("bqd,bkd->bqk", {q, k})`. It takes `...`, repeated letters and an
/// implicit output. Operands are contracted from left to right.
Tensor einsum(std::string_view equation, const std::vector<Tensor>& operands);

template <std::same_as<Tensor>... More>
Tensor einsum(std::string_view equation, const Tensor& first, const More&... more) {
  return einsum(equation, std::vector<Tensor>{first, more...});
}

}  // namespace weft
