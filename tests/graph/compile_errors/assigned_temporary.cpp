#include <weft/core/tensor.h>

void set_row(weft::Tensor& x, const weft::Tensor& row) { x[0] = row; }
