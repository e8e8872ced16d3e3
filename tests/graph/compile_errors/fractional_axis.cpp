#include <weft/core/ops/reduction.h>

weft::Tensor at_least_a_half(const weft::Tensor& x) { return max(x, 0.5); }
