#pragma once

#include <weft/core/ir/op.h>

namespace weft::detail {

/// Computes one op now. It is compiled as a graph of one node, so it runs on the same kernels as under `jit`.
Tensors run_eagerly(const OpDef& op, TensorSpan inputs, const Attrs& attrs);

}  // namespace weft::detail
