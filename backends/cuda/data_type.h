#pragma once

#include <weft/core/dtype.h>

#include <library_types.h>

namespace weft::detail::cuda {

/// For a floating-point dtype.
inline cudaDataType data_type(DType dtype) {
  switch (dtype) {
    case DType::bf16: return CUDA_R_16BF;
    case DType::f16: return CUDA_R_16F;
    case DType::f64: return CUDA_R_64F;
    default: return CUDA_R_32F;
  }
}

}  // namespace weft::detail::cuda
