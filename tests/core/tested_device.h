#pragma once

#include <weft/core/device.h>

namespace weft::test {

/// Where every `Execution` but `reference` runs. Each executable links one definition of this and of
/// `on_each_isa`, so that the same object files test the CPU and the GPU.
Device tested_device();

}  // namespace weft::test
