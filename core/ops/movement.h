#pragma once

#include <weft/core/scalar.h>
#include <weft/core/tensor.h>

#include <utility>
#include <vector>

// Under jit most of these move nothing: the next kernel reads with other strides.
namespace weft {

/// The same elements in another shape. One size may be -1, for whatever is left.
Tensor reshape(const Tensor& x, const Shape& shape);
/// Merges axes `first` to `last`, both included.
Tensor flatten(const Tensor& x, int first = 0, int last = -1);
/// Replaces `axis` with axes of `sizes`, one of which may be -1.
Tensor unflatten(const Tensor& x, int axis, const Shape& sizes);
/// Inserts an axis of size 1 that is `axis` of the result.
Tensor expand_dims(const Tensor& x, int axis);
/// Removes `axes`, which must have size 1.
Tensor squeeze(const Tensor& x, const Axes& axes);
/// Stretches axes of size 1, and adds leading ones, to give `shape`.
Tensor broadcast_to(const Tensor& x, const Shape& shape);

/// Reverses the order of the axes.
Tensor transpose(const Tensor& x);
/// Axis i of the result is axis `order[i]` of `x`.
Tensor transpose(const Tensor& x, const Axes& order);
/// Exchanges axes `a` and `b`.
Tensor swapaxes(const Tensor& x, int a, int b);
/// Makes axis `from` axis `to` of the result. The others keep their order.
Tensor moveaxis(const Tensor& x, int from, int to);
/// Reverses the order of the elements along `axes`.
Tensor flip(const Tensor& x, const Axes& axes);

/// Joins tensors whose shapes differ only along `axis`, promoted to one dtype.
Tensor concatenate(const std::vector<Tensor>& parts, int axis = 0);
/// Joins tensors of one shape along a new axis.
Tensor stack(const std::vector<Tensor>& parts, int axis = 0);
/// `count` equal parts along `axis`.
std::vector<Tensor> split(const Tensor& x, int64_t count, int axis = 0);
/// Parts of the given `sizes` along `axis`.
std::vector<Tensor> split_sizes(const Tensor& x, const std::vector<int64_t>& sizes, int axis = 0);

/// Adds `widths[axis].first` elements of `value` before each axis, and `.second` after it.
Tensor pad(const Tensor& x, const std::vector<std::pair<int64_t, int64_t>>& widths, Scalar value = 0);
/// Each element `count` times over along `axis`: a, a, b, b.
Tensor repeat(const Tensor& x, int64_t count, int axis);
/// The whole tensor `counts[axis]` times over along each axis: a, b, a, b.
Tensor tile(const Tensor& x, const Shape& counts);

/// Which axes the vectors of `meshgrid` run along.
enum class GridIndexing : uint8_t {
  xy,  ///< as `ij` with the first two swapped, so that x counts columns and y rows: NumPy's default
  ij,  ///< vector i runs along axis i: PyTorch's default
};
/// The coordinates of every point of a grid: each vector, repeated along the axes of the others.
std::vector<Tensor> meshgrid(const std::vector<Tensor>& vectors, GridIndexing indexing = GridIndexing::xy);

/// `x`, which gradients treat as a constant.
Tensor stop_gradient(const Tensor& x);

}  // namespace weft
