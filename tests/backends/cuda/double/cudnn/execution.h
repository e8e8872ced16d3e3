#pragma once

#include <functional>

#include "backends/cuda/double/cudnn/record.h"

namespace weft::test::gpu::cudnn {

/// Work that runs `plan` on the addresses in the variant pack `arguments`. Scalars on the host are read now.
std::function<void()> work_of(const Record& plan, const Record& arguments);

}  // namespace weft::test::gpu::cudnn
