#include <weft/core/ops/creation.h>

weft::Tensor tenths() { return weft::arange(0, 1, 0.1); }
