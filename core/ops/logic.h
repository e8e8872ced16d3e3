#pragma once

#include <weft/core/ops/operand.h>

namespace weft {

/// Elementwise comparisons, giving bool tensors. NaN is unequal to everything.
Tensor operator==(Operand a, Operand b);
Tensor operator!=(Operand a, Operand b);
Tensor operator<(Operand a, Operand b);
Tensor operator<=(Operand a, Operand b);
Tensor operator>(Operand a, Operand b);
Tensor operator>=(Operand a, Operand b);

/// Logical on bools and bitwise on integers, as in NumPy.
Tensor operator~(const Tensor& x);
Tensor operator&(Operand a, Operand b);
Tensor operator|(Operand a, Operand b);
Tensor operator^(Operand a, Operand b);

/// A count that is negative, or the dtype's width or more, shifts every bit out.
Tensor left_shift(const Tensor& x, Operand count);
/// Signed dtypes keep their sign.
Tensor right_shift(const Tensor& x, Operand count);

/// `if_true` where the bool `condition` holds, and `if_false` elsewhere. Both are always computed.
Tensor where(const Tensor& condition, Operand if_true, Operand if_false);

/// Elementwise tests, giving bool tensors.
Tensor isnan(const Tensor& x);
Tensor isinf(const Tensor& x);
Tensor isfinite(const Tensor& x);

}  // namespace weft
