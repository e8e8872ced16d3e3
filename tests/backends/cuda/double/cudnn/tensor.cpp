#include "backends/cuda/double/cudnn/tensor.h"

#include <array>

#include "backends/cuda/double/numbers.h"

namespace weft::test::gpu::cudnn {

DType dtype_of(cudnnDataType_t type) {
  switch (type) {
    case CUDNN_DATA_BOOLEAN: return DType::bool_;
    case CUDNN_DATA_INT32: return DType::i32;
    case CUDNN_DATA_BFLOAT16: return DType::bf16;
    case CUDNN_DATA_HALF: return DType::f16;
    case CUDNN_DATA_FLOAT: return DType::f32;
    case CUDNN_DATA_DOUBLE: return DType::f64;
    default: break_rule("the double lacks data type ", static_cast<int>(type));
  }
}

View layout_of(const Record& tensor) {
  return {.dtype = dtype_of(tensor.one<cudnnDataType_t>(CUDNN_ATTR_TENSOR_DATA_TYPE)),
          .shape = tensor.all<int64_t>(CUDNN_ATTR_TENSOR_DIMENSIONS),
          .strides = tensor.all<int64_t>(CUDNN_ATTR_TENSOR_STRIDES)};
}

std::vector<int64_t> offsets_of(const View& layout) {
  std::vector<int64_t> offsets{0};
  for (int axis = 0; axis < layout.shape.rank(); ++axis) {
    std::vector<int64_t> finer;
    for (const int64_t offset : offsets) {
      for (int64_t i = 0; i < layout.shape[axis]; ++i) finer.push_back(offset + i * layout.strides[axis]);
    }
    offsets = std::move(finer);
  }
  return offsets;
}

double rounded(double value, DType dtype) {
  alignas(double) std::array<std::byte, sizeof(double)> element{};
  store(element.data(), dtype, 0, value);
  return load(element.data(), dtype, 0);
}

}  // namespace weft::test::gpu::cudnn
