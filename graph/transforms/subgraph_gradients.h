#pragma once

#include <weft/core/ir/op.h>

namespace weft::detail {

/// The gradient rule of every op that owns subgraphs.
Tensors pull_back_through_subgraphs(const VjpArgs& args);

}  // namespace weft::detail
