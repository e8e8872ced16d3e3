#pragma once

#include <weft/core/ops/operand.h>

// Elementwise functions. Integers and bools are converted to f32 first.
namespace weft {

Tensor sqrt(const Tensor& x);
/// 1 / sqrt(x).
Tensor rsqrt(const Tensor& x);
Tensor exp(const Tensor& x);
/// exp(x) - 1, accurate near 0.
Tensor expm1(const Tensor& x);
/// The natural logarithm.
Tensor log(const Tensor& x);
/// log(1 + x), accurate near 0.
Tensor log1p(const Tensor& x);
Tensor tanh(const Tensor& x);
/// Gauss's error function.
Tensor erf(const Tensor& x);
/// Of radians.
Tensor sin(const Tensor& x);
Tensor cos(const Tensor& x);
Tensor tan(const Tensor& x);
/// In radians, from -pi/2 to pi/2. NaN outside [-1, 1].
Tensor asin(const Tensor& x);
/// In radians, from 0 to pi. NaN outside [-1, 1].
Tensor acos(const Tensor& x);
/// In radians, from -pi/2 to pi/2.
Tensor atan(const Tensor& x);
/// The angle of the point (x, y) in radians, from -pi to pi. Its gradient at the origin is 0.
Tensor atan2(const Tensor& y, Operand x);
Tensor atan2(Scalar y, const Tensor& x);

/// An exponent that is a C++ integer, 0 or more, is multiplied out: far faster, and an integer base keeps
/// its dtype.
Tensor pow(const Tensor& base, Operand exponent);
Tensor pow(Scalar base, const Tensor& exponent);

}  // namespace weft
