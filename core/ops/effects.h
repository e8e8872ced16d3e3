#pragma once

#include <weft/core/ir/op.h>

namespace weft::detail {

/// Does what an op of kind `effect` does, for any back end. `elements` are dense and in host memory.
void perform_effect(Op op, const Attrs& attrs, TypeSpan types, std::span<const void* const> elements);

}  // namespace weft::detail
