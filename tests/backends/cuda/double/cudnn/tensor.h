#pragma once

#include <weft/graph/compiler/view.h>

#include "backends/cuda/double/cudnn/record.h"

namespace weft::test::gpu::cudnn {

using detail::View;

DType dtype_of(cudnnDataType_t type);

/// The dtype, sizes and strides in a tensor's descriptor.
View layout_of(const Record& tensor);

/// Where each element lies, in row-major order.
std::vector<int64_t> offsets_of(const View& layout);

double rounded(double value, DType dtype);

/// A tensor's values, in row-major order whatever its strides.
struct Array {
  Shape shape;
  std::vector<double> values = std::vector<double>(shape.elements());
};

}  // namespace weft::test::gpu::cudnn
