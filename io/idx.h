#pragma once

#include <weft/core/tensor.h>
#include <weft/io/file_path.h>

namespace weft::io {

/// Reads MNIST's format, gzipped or not, onto the default device. Signed 8- and 16-bit integers become i32.
Tensor load_idx(const FilePath& path);

}  // namespace weft::io
