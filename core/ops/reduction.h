#pragma once

#include <weft/core/tensor.h>

// Each reduces over `axes`, which disappear unless `keepdims` leaves them with size 1.
// bf16 and f16 accumulate in f32.
namespace weft {

/// bool and u8 give i64; other dtypes are kept.
Tensor sum(const Tensor& x, const Axes& axes = Axes::all(), bool keepdims = false);
Tensor prod(const Tensor& x, const Axes& axes = Axes::all(), bool keepdims = false);

/// NaN if any element is. Tied elements share the gradient. An empty axis is an error.
Tensor max(const Tensor& x, const Axes& axes = Axes::all(), bool keepdims = false);
Tensor min(const Tensor& x, const Axes& axes = Axes::all(), bool keepdims = false);

/// Whether any or all elements are non-zero.
Tensor any(const Tensor& x, const Axes& axes = Axes::all(), bool keepdims = false);
Tensor all(const Tensor& x, const Axes& axes = Axes::all(), bool keepdims = false);

/// Integers give f32, here and below.
Tensor mean(const Tensor& x, const Axes& axes = Axes::all(), bool keepdims = false);
/// The squared deviations, divided by their number minus `correction`: 1 gives the unbiased estimate.
Tensor var(const Tensor& x, const Axes& axes = Axes::all(), bool keepdims = false, int correction = 0);
/// The square root of `var`: NumPy's `std`.
Tensor stddev(const Tensor& x, const Axes& axes = Axes::all(), bool keepdims = false, int correction = 0);
/// log(sum(exp(x))), without overflow.
Tensor logsumexp(const Tensor& x, const Axes& axes = Axes::all(), bool keepdims = false);

/// Running sums along `axis`, with the dtypes of `sum`.
Tensor cumsum(const Tensor& x, int axis);

}  // namespace weft
