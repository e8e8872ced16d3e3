#pragma once

#include <weft/core/ops/operand.h>

// Operands broadcast as in NumPy and are promoted to one dtype. Integers wrap on overflow.
namespace weft {

/// Floats become integers by truncating toward zero and saturating, with NaN giving 0. Integers wrap.
Tensor cast(const Tensor& x, DType dtype);

Tensor operator-(const Tensor& x);
Tensor operator+(Operand a, Operand b);
Tensor operator-(Operand a, Operand b);
Tensor operator*(Operand a, Operand b);
/// True division: integers give f32.
Tensor operator/(Operand a, Operand b);

/// These rebind the handle; other handles keep the old value.
inline Tensor& operator+=(Tensor& a, Operand b) { return a = a + b; }
inline Tensor& operator-=(Tensor& a, Operand b) { return a = a - b; }
inline Tensor& operator*=(Tensor& a, Operand b) { return a = a * b; }
inline Tensor& operator/=(Tensor& a, Operand b) { return a = a / b; }

/// Division rounded down. An integer divided by 0 is 0.
Tensor floor_divide(const Tensor& a, Operand b);
Tensor floor_divide(Scalar a, const Tensor& b);
/// What `floor_divide` leaves over; it has the sign of `b`, as in Python.
Tensor remainder(const Tensor& a, Operand b);
Tensor remainder(Scalar a, const Tensor& b);

/// The larger or smaller of each pair, or NaN if either is.
/// Where they are equal, each gets half of the gradient.
Tensor maximum(const Tensor& a, Operand b);
Tensor maximum(Scalar a, const Tensor& b);
Tensor minimum(const Tensor& a, Operand b);
Tensor minimum(Scalar a, const Tensor& b);
/// `x` held within the bounds. At a bound, the gradient goes to `x`.
Tensor clip(const Tensor& x, Operand low, Operand high);

Tensor abs(const Tensor& x);
/// -1, 0 or 1; NaN stays NaN.
Tensor sign(const Tensor& x);
Tensor square(const Tensor& x);
/// 1 / x.
Tensor reciprocal(const Tensor& x);

Tensor floor(const Tensor& x);
Tensor ceil(const Tensor& x);
/// To the nearest integer, ties to even.
Tensor round(const Tensor& x);

}  // namespace weft
