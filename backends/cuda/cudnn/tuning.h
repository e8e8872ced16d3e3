#pragma once

#include <weft/backends/cuda/cudnn/plan.h>

namespace weft::detail::cuda::cudnn {

/// Runs each of `plans`, which are for `graph` of dense operands, on memory of its own, and returns the
/// fastest.
const Plan& time_plans(const OperationGraph& graph, std::span<const Plan> plans);

}  // namespace weft::detail::cuda::cudnn
