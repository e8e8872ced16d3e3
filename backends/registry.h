#pragma once

#include <weft/core/backend.h>

namespace weft::detail {

/// Makes `backend` serve devices of `kind`, or none if it is null, and returns the one that did before.
/// It must outlive every tensor and executable that it makes.
Backend* register_backend(Device::Kind kind, Backend* backend);

}  // namespace weft::detail
