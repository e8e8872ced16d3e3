#pragma once

#include <weft/backends/cpu/launch.h>

namespace weft::detail::cpu {

/// Element `offset` of an i32 or i64 array.
inline int64_t read_index(const void* indices, DType dtype, int64_t offset) {
  return dtype == DType::i32 ? static_cast<const int32_t*>(indices)[offset]
                             : static_cast<const int64_t*>(indices)[offset];
}

/// The indices may have any strides; the other operands are dense.
Launch prepare_gather(const Step& step);
Launch prepare_scatter_add(const Step& step);
Launch prepare_scatter(const Step& step);
Launch prepare_check_indices(const Step& step);

}  // namespace weft::detail::cpu
