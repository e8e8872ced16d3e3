#pragma once

#include <weft/backends/reference/array.h>
#include <weft/core/ir/op.h>

#include <span>
#include <vector>

// One function per primitive or family of primitives, as core/ir/op.h specifies them.
// `type` is that of the result.
namespace weft::detail::reference {

using Operands = std::span<const Array* const>;

Array elementwise(Op op, Operands operands, const TensorType& type);

Array iota(const TensorType& type);
Array transpose(const Array& x, const Shape& order, const TensorType& type);
Array slice(const Array& x, const WindowAttrs& window);
Array update_slice(const Array& base, const Array& update, const WindowAttrs& window);
std::vector<Array> split(const Array& x, const PartsAttrs& parts);
Array concatenate(Operands parts, int axis, const TensorType& type);

Array reduce(Op op, const Array& x, const TensorType& type);
Array cumsum(const Array& x);

Array matmul(Operands operands, const MatmulAttrs& attrs, const TensorType& type);
Array convolution(Op op, Operands operands, const ConvAttrs& attrs, const TensorType& type);
Array gather(const Array& x, const Array& indices, IndexKind kind);
Array scatter_add(const Array& x, const Array& indices, const Array& updates, IndexKind kind);
Array scatter(const Array& x, const Array& indices, const Array& updates);
Array check_indices(const Array& indices, const BoundAttrs& bound);
Array argsort(const Array& x, const SortAttrs& attrs, const TensorType& type);

[[noreturn]] void fail_no_kernel(Op op, DType dtype);

}  // namespace weft::detail::reference
