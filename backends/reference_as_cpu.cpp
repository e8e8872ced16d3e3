#include <weft/backends/cpu/backend.h>
#include <weft/backends/reference/backend.h>

namespace weft::detail {

// Built in place of backends/cpu when WEFT_CPU is off. Files and data loaders still need a host device.
Backend& cpu::backend() { return reference::backend(); }

}  // namespace weft::detail
