#pragma once

#include <weft/graph/compiler/kernel_builder.h>

namespace weft::detail {

/// `function` of a float. For f32 the common ones are written out in scalar ops, within a few ulps, so that
/// they vectorise and give the same bits on every target; the rest call the target's library.
Expr expand_function(Function function, Expr x);

/// Word 0 of Threefry-2x32 with 20 rounds, on u32.
Expr expand_threefry(Expr key0, Expr key1, Expr counter0, Expr counter1);

}  // namespace weft::detail
