#include <weft/core/ops/common.h>

namespace weft {

std::span<const detail::OpDef> detail::batch_norm_ops() { return {}; }

}  // namespace weft
