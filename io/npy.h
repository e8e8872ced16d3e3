#pragma once

#include <weft/core/tensor.h>
#include <weft/io/file_path.h>

namespace weft::io {

/// Reads what `numpy.save` wrote, in either byte order and in C or Fortran order, onto the default device.
/// int8, int16 and uint16 become i32, and uint64 becomes i64 if its values fit.
Tensor load_npy(const FilePath& path);

/// Writes a file for `numpy.load`, which has no bf16. A save that fails leaves the earlier file as it was.
void save_npy(const FilePath& path, const Tensor& x);

}  // namespace weft::io
