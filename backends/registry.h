#pragma once

#include <weft/core/backend.h>

namespace weft::detail {

/// Makes `backend` serve devices of `kind`, and returns the one that did before. For CUDA, null stands for
/// the library that is loaded on demand. It must outlive every tensor and executable that it makes.
Backend* register_backend(Device::Kind kind, Backend* backend);

}  // namespace weft::detail
