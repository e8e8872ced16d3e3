#pragma once

#include <weft/core/ops/operand.h>

#include <initializer_list>

// Indices held in tensors may have any integer dtype. Negative ones count from the end, and one that is out
// of range throws `IndexError`.
namespace weft {

/// `range` of one axis.
Tensor slice(const Tensor& x, int axis, const Slice& range);

/// `x` with `x[indices]` replaced by `update`, which is broadcast to fit.
Tensor update_slice(const Tensor& x, std::initializer_list<Index> indices, Operand update);

/// The entries of `axis` that `indices` name; the axes of `indices` take its place.
Tensor take(const Tensor& x, const Tensor& indices, int axis = 0);

/// For axis 1, `out[i, j, k] = x[i, indices[i, j, k], k]`. The other axes broadcast.
Tensor take_along_axis(const Tensor& x, const Tensor& indices, int axis);

/// The reverse of `take`: `x` plus `updates` at the entries that `indices` name. Repeats add up.
Tensor scatter_add(const Tensor& x, const Tensor& indices, Operand updates, int axis = 0);

/// `x` with `updates` in place of the entries that `indices` name. Of repeats, the last counts.
/// Under jit, assigning the result back to the variable that `x` came from writes only those entries.
Tensor scatter(const Tensor& x, const Tensor& indices, Operand updates, int axis = 0);

/// The reverse of `take_along_axis`: for axis 1, adds `updates[i, j, k]` to `x[i, indices[i, j, k], k]`.
Tensor scatter_add_along_axis(const Tensor& x, const Tensor& indices, Operand updates, int axis);

/// The rows of `table` [count, width] that `ids` name. Unlike `take`, a negative id is an error.
Tensor embedding(const Tensor& table, const Tensor& ids);

/// A new last axis of size `classes`: 1 at each index and 0 elsewhere, so all 0 if the index is out of range.
Tensor one_hot(const Tensor& indices, int64_t classes, DType dtype = DType::f32);

/// Zeroes the last two axes above (`tril`) or below (`triu`) a diagonal; 1 is the one over the main diagonal.
Tensor tril(const Tensor& x, int64_t diagonal = 0);
Tensor triu(const Tensor& x, int64_t diagonal = 0);

}  // namespace weft
