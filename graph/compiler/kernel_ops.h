#pragma once

#include <weft/core/ir/op.h>
#include <weft/graph/compiler/kernel_builder.h>

// From the graph's elementwise ops to scalar ops. Between two ops, bf16 and f16 are f32 registers that are
// already rounded, u8 is an i32 from 0 to 255, and bool is a mask. So fusing ops never changes what they
// give.
namespace weft::detail {

/// From what `load` gives to the form that ops work on, and back to what a store takes.
Expr unpack(Expr stored, DType dtype);
Expr pack(Expr value, DType dtype);

/// `from` is the dtype of the op's last input, and `to` that of its output.
Expr expand_elementwise(Op op, std::span<const Expr> args, DType from, DType to);

Reduction reduction_of(Op op);

}  // namespace weft::detail
