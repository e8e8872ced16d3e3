#include "backends/cuda/double/matrix.h"

#include <algorithm>

#include "backends/cuda/double/memory.h"
#include "backends/cuda/double/numbers.h"
#include "backends/cuda/double/rules.h"

namespace weft::test::gpu {

DType dtype_for(cudaDataType type) {
  switch (type) {
    case CUDA_R_16BF: return DType::bf16;
    case CUDA_R_16F: return DType::f16;
    case CUDA_R_32F: return DType::f32;
    case CUDA_R_64F: return DType::f64;
    default: break_rule("the double does not know cudaDataType ", static_cast<int>(type));
  }
}

void DeviceMatrix::require_valid_shape() const {
  require(rows >= 0 && columns >= 0, name, " has ", rows, " rows and ", columns, " columns");
  require(leading >= std::max<int64_t>(rows, 1), "the leading dimension of ", name, " is ", leading,
          ", but its columns have ", rows, " elements");
}

int64_t DeviceMatrix::bytes() const {
  return rows * columns == 0 ? 0 : ((columns - 1) * leading + rows) * size_of(dtype);
}

std::vector<double> DeviceMatrix::read() const {
  require_device(name, address, bytes(), size_of(dtype));
  std::vector<double> elements(rows * columns);
  for (int64_t j = 0; j < columns; ++j) {
    for (int64_t i = 0; i < rows; ++i) elements[j * rows + i] = load(address, dtype, j * leading + i);
  }
  return elements;
}

void DeviceMatrix::write(const std::vector<double>& elements) const {
  require_device(name, address, bytes(), size_of(dtype));
  for (int64_t j = 0; j < columns; ++j) {
    for (int64_t i = 0; i < rows; ++i)
      store(const_cast<void*>(address), dtype, j * leading + i, elements[j * rows + i]);
  }
}

}  // namespace weft::test::gpu
