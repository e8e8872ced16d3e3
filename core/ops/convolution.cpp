#include <weft/core/ops/common.h>

namespace weft {

std::span<const detail::OpDef> detail::convolution_ops() { return {}; }

}  // namespace weft
