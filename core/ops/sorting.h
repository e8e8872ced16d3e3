#pragma once

#include <weft/core/tensor.h>

// Equal elements keep their order, NaN sorts as the largest, and positions are i64.
namespace weft {

enum class SortOrder : uint8_t { ascending, descending };

/// The elements of `x` in order along `axis`.
Tensor sort(const Tensor& x, int axis = -1, SortOrder order = SortOrder::ascending);
/// The positions that would sort `x`.
Tensor argsort(const Tensor& x, int axis = -1, SortOrder order = SortOrder::ascending);

/// Both have the shape of `x`, with `k` along the axis.
struct TopKResult {
  Tensor values;
  Tensor indices;
};

/// The `k` largest elements along `axis`, largest first.
TopKResult top_k(const Tensor& x, int64_t k, int axis = -1);

/// The position of the first largest or smallest element, or of the first NaN. With no axis, `x` is
/// flattened.
Tensor argmax(const Tensor& x);
Tensor argmax(const Tensor& x, int axis, bool keepdims = false);
Tensor argmin(const Tensor& x);
Tensor argmin(const Tensor& x, int axis, bool keepdims = false);

}  // namespace weft
